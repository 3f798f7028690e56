/* NCCL's variables and configuration files, and the library and plug-in that read them. */
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "../support/mca.h"
#include "common/files.h"
#include "common/libraries.h"
#include "common/secrets.h"
#include "common/template.h"
#include "common/text.h"
#include "facts.h"

enum {
    MAX_CONF = 1 << 20,
    MAX_SHOWN_LINES = 200,
    MAX_SHOWN_LINE = 300,
};

/* In the order in which NCCL reads them. The first definition of a name wins. */
static struct string_list conf_paths(const struct string_list *variables, const char *home)
{
    struct string_list paths = {0};
    const char *chosen = variables_get(variables, "NCCL_CONF_FILE");
    if (chosen && *chosen)
        string_list_add(&paths, chosen);
    else
        string_list_addf(&paths, "%s/.nccl.conf", home);
    if (!string_list_contains(&paths, "/etc/nccl.conf"))
        string_list_add(&paths, "/etc/nccl.conf");
    return paths;
}

/* Empty lines are kept, so that the others have their numbers. */
static bool conf_read(const char *path, struct string_list *lines)
{
    struct stat status;
    AUTO(buffer) text = {0};
    struct error ignored;
    bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   file_read(path, MAX_CONF, &text, &ignored) == 0;
    for (char *rest = text.data; rest && is_read;)
        string_list_add(lines, strsep(&rest, "\n"));
    return is_read;
}

char *nccl_setting(const struct string_list *variables, const char *home, const char *name)
{
    char *value = xstrdup_optional(variables_get(variables, name));
    AUTO(string_list) paths = conf_paths(variables, home);
    for (size_t i = 0; i < paths.count && !value; i++) {
        AUTO(string_list) lines = {0};
        conf_read(paths.items[i], &lines);
        value = xstrdup_optional(variables_get(&lines, name));
    }
    return value;
}

static bool concerns_ranks(const char *name)
{
    static const char *const starts[] = {"NCCL_", "OMPI_MCA_", "UCX_", "FI_", "CUDA_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncasecmp(name, starts[i], strlen(starts[i])) == 0)
            return !strpbrk(name, "/ \t");
    return false;
}

static void put_assignments(struct fact_writer *writer, const char *topic,
                            const struct string_list *assignments, const char *origin,
                            struct string_list *written)
{
    for (size_t i = 0; i < assignments->count; i++) {
        const char *equals = strchr(assignments->items[i], '=');
        if (!equals)
            continue;
        AUTO_FREE char *name =
            xstrndup(assignments->items[i], (size_t)(equals - assignments->items[i]));
        if (concerns_ranks(name) && !string_list_contains(written, name)) {
            AUTO_FREE char *value = secret_withhold_value(name, equals + 1);
            string_list_add(written, name);
            fact_put(writer, value, "%s/%s", topic, name);
            fact_put(writer, origin, "%s_from/%s", topic, name);
        }
    }
}

/* A fact loses control characters, and a carriage return is part of NCCL's value. */
static char *line_to_show(const char *line)
{
    AUTO_FREE char *masked = secret_withhold_options(line);
    int size = (int)strcspn(masked, "\r");
    return xformat("%.*s%s", size < MAX_SHOWN_LINE ? size : MAX_SHOWN_LINE, masked,
                   masked[size] ? "\\r" : "");
}

/* Each line is in quotes, which keep the spaces at its ends. `text` is for readers of the JSON. */
static void put_conf(struct fact_writer *writer, size_t index, const char *path,
                     const struct string_list *lines)
{
    AUTO(string_list) shown = {0};
    for (size_t i = 0; i < lines->count && shown.count < MAX_SHOWN_LINES; i++) {
        const char *start = lines->items[i] + strspn(lines->items[i], " \t\r");
        if (!*start || *start == '#')
            continue;
        string_list_adopt(&shown, line_to_show(lines->items[i]));
        AUTO_FREE char *quoted = xformat("\"%s\"", shown.items[shown.count - 1]);
        fact_put(writer, quoted, "nccl/conf/%zu/line/%zu", index, i + 1);
    }
    AUTO_FREE char *text = string_list_join(&shown, "; ");
    fact_put(writer, path, "nccl/conf/%zu/path", index);
    fact_put(writer, text, "nccl/conf/%zu/text", index);
}

static void put_variables(struct fact_writer *writer, const char *topic, bool with_files)
{
    AUTO(string_list) written = {0};
    AUTO(string_list) paths = conf_paths(writer->variables, writer->call->site->home);
    put_assignments(writer, topic, writer->variables, "environment", &written);
    for (size_t i = 0, found = 0; i < paths.count; i++) {
        AUTO(string_list) lines = {0};
        if (conf_read(paths.items[i], &lines) && with_files)
            put_conf(writer, found++, paths.items[i], &lines);
        put_assignments(writer, topic, &lines, paths.items[i], &written);
    }
}

static void put_profile(struct fact_writer *writer, const char *path, const char *shown_path)
{
    AUTO(string_list) lines = {0};
    conf_read(path, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(lines.items[i]);
        line += text_starts_with(line, "export ") ? strlen("export ") : 0;
        int size = (int)variable_name_length(line);
        if (text_starts_with(line, "NCCL_") && line[size] == '=')
            fact_put(writer, shown_path, "profile/%.*s", size, line);
    }
}

/* What people's own shells are given, and a command over ssh usually is not. */
static void put_profiles(struct fact_writer *writer)
{
    static const char *const own[] = {"~/.profile", "~/.bash_profile", "~/.bashrc"};
    glob_t found = {0};
    if (glob("{/etc/profile,/etc/profile.d/*.sh}", GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            put_profile(writer, found.gl_pathv[i], found.gl_pathv[i]);
    globfree(&found);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        AUTO_FREE char *path = xformat("%s%s", writer->call->site->home, own[i] + 1);
        put_profile(writer, path, own[i]);
    }
}

void put_nccl_settings(struct fact_writer *writer)
{
    AUTO(string_list) login = variables_of_process();
    put_variables(writer, "env", true);
    put_variables(&(struct fact_writer){writer->call, &login}, "env_inherited", false);
    put_profiles(writer);
    if (mca_excludes_interfaces(writer->variables))
        fact_put(writer, "1", "mca/excludes_interfaces");
}

/* NCCL_NET_PLUGIN lists paths, libraries' names, or the X of libnccl-net-X.so. */
static char *find_plugin(const struct fact_writer *writer, const char *library,
                         const struct string_list *folders)
{
    AUTO_FREE char *setting =
        nccl_setting(writer->variables, writer->call->site->home, "NCCL_NET_PLUGIN");
    AUTO(string_list) names = {0};
    AUTO(library_search) search = {0};
    text_split(setting && *setting ? setting : "libnccl-net.so", ",", &names);
    string_list_extend(&search.folders, folders);
    if (library)
        string_list_adopt(&search.folders, path_parent(library));
    char *path = NULL;
    for (size_t i = 0; i < names.count && !path; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *long_name = xformat("libnccl-net-%s.so", name);
        if (*name == '/')
            path = binary_is_native(name) ? xstrdup(name) : NULL;
        else if (!(path = library_find(&search, NULL, name)))
            path = library_find(&search, NULL, long_name);
    }
    return path;
}

void put_nccl_library(struct fact_writer *writer, const char *library,
                      const struct string_list *folders, bool with_variable_names)
{
    AUTO_FREE char *plugin = find_plugin(writer, library, folders);
    fact_put(writer, plugin ? plugin : "none", "nccl/plugin");
    if (!library)
        return;
    AUTO_FREE char *version = binary_text_after(library, "NCCL version ");
    fact_put(writer, library, "nccl/path");
    if (version)
        fact_put(writer, version, "nccl/version");
    if (with_variable_names) {
        AUTO_FREE char *names = binary_names_starting(library, "NCCL_");
        fact_put(writer, names, "nccl/variables");
    }
}
