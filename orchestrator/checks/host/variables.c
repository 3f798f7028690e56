/* Variables that NCCL never reads, or that never reach it. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "config/suggest.h"
#include "rules.h"
#include "variable_names.h"

#define START "NCCL_"

/* The names that one build of NCCL reads. Hosts with the same build share the work. */
struct known_names {
    const char *source; /* the fact that it was made from, or "" */
    struct string_list names;
    bool is_from_library;
};

static void known_names_fit(struct known_names *known, const struct facts *facts)
{
    const char *source = fact_text_or(facts, "", "nccl/variables");
    if (known->source && strcmp(known->source, source) == 0)
        return;
    AUTO(string_list) found = {0};
    text_split(source, " ", &found);
    string_list_release(&known->names);
    for (size_t i = 0; i < found.count; i++)
        if (text_starts_with(found.items[i], START))
            string_list_add(&known->names, found.items[i] + strlen(START));
    known->source = source;
    known->is_from_library = string_list_contains(&found, START "DEBUG");
    if (!known->is_from_library)
        variables_add_built_in(&known->names);
}

static char *fix_for(const struct known_names *known, const char *name)
{
    if (variable_advice(name))
        return xstrdup(variable_advice(name));
    if (variable_is_built_in(name))
        return xstrdup("take it out, or use a version of NCCL that has it");
    return xformat("did you mean " START "%s?",
                   suggest_nearest(name, (const char *const *)known->names.items));
}

static void check_name(const struct host_check *host, const struct known_names *known,
                       const struct rank_setting *setting)
{
    const char *name = setting->name + strlen(START);
    if (string_list_contains(&known->names, name)) {
        check_value(host, setting);
        return;
    }
    if (variable_is_foreign(name))
        return;
    const char *version = known->is_from_library ? fact_text(host->facts, "nccl/version") : NULL;
    AUTO_FREE char *fix = fix_for(known, name);
    host_report(host, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix, "NCCL%s%.*s does not read %s%s",
                version ? " " : "", version ? (int)strcspn(version, "+") : 0,
                version ? version : "", setting->name, setting->origin);
}

/* nccl_debug, NCLL_DEBUG, NCC_DEBUG. */
static void check_start(const struct host_check *host, const struct known_names *known,
                        const char *name, const char *origin)
{
    size_t size = strspn(name, "NCLncl");
    if (size < 3 || size > 5 || name[size] != '_' || text_starts_with(name, START))
        return;
    for (size_t i = 0; i < known->names.count; i++) {
        if (strcasecmp(known->names.items[i], name + size + 1) != 0)
            continue;
        AUTO_FREE char *fix = xformat("did you mean " START "%s?", known->names.items[i]);
        host_report(host, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix, "NCCL does not read %s%s",
                    name, origin);
        return;
    }
}

static void check_profiles(const struct host_check *host)
{
    AUTO(string_list) names = fact_names(host->facts, "profile");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *file = fact_text(host->facts, "profile/%s", name);
        if (file && !fact_text(host->facts, "env/%s", name) && text_starts_with(name, START) &&
            variable_is_built_in(name + strlen(START)))
            host_report(host, SEVERITY_WARNING, FINDING_ENV_UNREACHED,
                        "move it to [env] in the cluster file",
                        "%s is set in %s, which does not reach ranks started over ssh", name, file);
    }
}

static void check_host(const struct host_check *host, const struct known_names *known)
{
    AUTO(rank_settings) settings = rank_settings_of(host);
    for (size_t i = 0; i < settings.count; i++) {
        const struct rank_setting *setting = &settings.items[i];
        if (text_starts_with(setting->name, START))
            check_name(host, known, setting);
        else
            check_start(host, known, setting->name, setting->origin);
    }
    /* The host reports only the variables that start as they should. */
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(host->check->cluster, host->config, NULL, &count);
    for (size_t i = 0; i < count; i++)
        check_start(host, known, variables[i].name, "");
    check_profiles(host);
}

void check_variables(const struct check *check)
{
    struct known_names known = {0};
    FOR_EACH_HOST (host, check) {
        known_names_fit(&known, host->facts);
        check_host(host, &known);
    }
    string_list_release(&known.names);
}
