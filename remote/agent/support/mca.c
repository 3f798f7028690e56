#include "mca.h"

#include <ifaddrs.h>
#include <string.h>

#include "common/libraries.h"
#include "common/text.h"
#include "files.h"

enum {
    MAX_FILE = 1 << 20
};

static const struct selection {
    const char *include;
    const char *exclude;
    const char *in_files;
    bool empty_is_unset;
} selections[] = {
    {"OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_btl_tcp_if_exclude", "btl_tcp_if_exclude", false},
    {"OMPI_MCA_oob_tcp_if_include", "OMPI_MCA_oob_tcp_if_exclude", "oob_tcp_if_exclude", false},
    {"PRTE_MCA_prte_if_include", "PRTE_MCA_prte_if_exclude", "prte_if_exclude", true},
};

static struct string_list parameter_files(const struct string_list *variables)
{
    static const char *const of_system[] = {"/etc/openmpi*/openmpi-mca-params.conf",
                                            "/etc/openmpi-mca-params.conf"};
    struct string_list paths = {0};
    const char *named = variables_get(variables, "OMPI_MCA_mca_base_param_files");
    const char *home = variables_get(variables, "HOME");
    const char *folder = variables_get(variables, "OPAL_SYSCONFDIR");
    if (named) {
        text_split(named, ",:", &paths);
        return paths;
    }
    if (home) {
        string_list_addf(&paths, "%s/.openmpi/mca-params.conf", home);
        string_list_addf(&paths, "%s/.prte/mca-params.conf", home);
    }
    if (folder) {
        string_list_addf(&paths, "%s/openmpi-mca-params.conf", folder);
        string_list_addf(&paths, "%s/prte-mca-params.conf", folder);
    } else {
        paths_matching(of_system, COUNT_OF(of_system), &paths);
    }
    return paths;
}

static bool files_set(const struct string_list *variables, const char *parameter)
{
    AUTO(string_list) paths = parameter_files(variables);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *text = file_start(paths.items[i], MAX_FILE);
        for (char *rest = text; rest;) {
            char *line = strsep(&rest, "\n");
            line[strcspn(line, "=")] = '\0';
            if (strcmp(text_trim(line), parameter) == 0)
                return true;
        }
    }
    return false;
}

bool mca_excludes_interfaces(const struct string_list *variables)
{
    for (size_t i = 0; i < COUNT_OF(selections); i++)
        if (variables_get(variables, selections[i].exclude) ||
            files_set(variables, selections[i].in_files))
            return true;
    return false;
}

/* An excluded name stands for all that start with it, and an alias for its interface. */
static bool would_exclude(const char *name, const struct string_list *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (text_starts_with(wanted->items[i], name))
            return true;
    return strchr(name, ':');
}

static char *all_interfaces_but(const char *include)
{
    AUTO(string_list) wanted = {0};
    AUTO(string_list) others = {0};
    text_split(include, ",", &wanted);
    struct ifaddrs *addresses = NULL;
    getifaddrs(&addresses);
    for (const struct ifaddrs *each = addresses; each; each = each->ifa_next)
        if (!would_exclude(each->ifa_name, &wanted) &&
            !string_list_contains(&others, each->ifa_name))
            string_list_add(&others, each->ifa_name);
    freeifaddrs(addresses);
    return string_list_join(&others, ",");
}

static void settle(const struct selection *selection, const struct string_list *variables,
                   struct environment *environment)
{
    const char *include = variables_get(variables, selection->include);
    if (!include)
        return;
    if (!files_set(variables, selection->in_files)) {
        environment_add(environment, ENV_UNSET, selection->exclude, "");
    } else if (selection->empty_is_unset) {
        environment_add(environment, ENV_SET_TEXT, selection->exclude, "");
    } else if (!strchr(include, '/')) {
        /* A variable can replace the file's line, but not take it back. */
        AUTO_FREE char *others = all_interfaces_but(include);
        environment_add(environment, ENV_UNSET, selection->include, "");
        environment_add(environment, ENV_SET_TEXT, selection->exclude, others);
    }
}

void mca_settle_interfaces(struct environment *environment)
{
    AUTO(string_list) variables = variables_of_process();
    environment_apply(environment, &variables);
    for (size_t i = 0; i < COUNT_OF(selections); i++)
        settle(&selections[i], &variables, environment);
}
