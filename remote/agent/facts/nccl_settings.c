#include "nccl_settings.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/secrets.h"
#include "common/template.h"
#include "common/text.h"

enum {
    MAX_CONF = 1 << 20,
    MAX_STATED_LINES = 200,
    MAX_STATED_LINE = 300,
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
    struct buffer text = {0};
    struct error ignored;
    bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   file_read(path, MAX_CONF, &text, &ignored) == 0;
    for (char *rest = text.data; rest && is_read;)
        string_list_add(lines, strsep(&rest, "\n"));
    buffer_release(&text);
    return is_read;
}

char *nccl_setting(const struct string_list *variables, const char *home, const char *name)
{
    char *value = xstrdup_optional(variables_get(variables, name));
    struct string_list paths = conf_paths(variables, home);
    for (size_t i = 0; i < paths.count && !value; i++) {
        struct string_list lines = {0};
        conf_read(paths.items[i], &lines);
        value = xstrdup_optional(variables_get(&lines, name));
        string_list_release(&lines);
    }
    string_list_release(&paths);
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

static void state_assignments(struct sheet *sheet, const char *topic,
                              const struct string_list *assignments, const char *origin,
                              struct string_list *stated)
{
    for (size_t i = 0; i < assignments->count; i++) {
        const char *equals = strchr(assignments->items[i], '=');
        if (!equals)
            continue;
        char *name = xstrndup(assignments->items[i], (size_t)(equals - assignments->items[i]));
        if (concerns_ranks(name) && !string_list_contains(stated, name)) {
            char *value = secret_withhold_value(name, equals + 1);
            string_list_add(stated, name);
            state(sheet, value, "%s/%s", topic, name);
            state(sheet, origin, "%s_from/%s", topic, name);
            free(value);
        }
        free(name);
    }
}

/* A fact loses control characters, and a carriage return is part of NCCL's value. */
static char *line_to_show(const char *line)
{
    char *masked = secret_withhold_options(line);
    int size = (int)strcspn(masked, "\r");
    char *shown = xformat("%.*s%s", size < MAX_STATED_LINE ? size : MAX_STATED_LINE, masked,
                          masked[size] ? "\\r" : "");
    free(masked);
    return shown;
}

/* Each line is in quotes, which keep the spaces at its ends. `text` is for readers of the JSON. */
static void state_conf(struct sheet *sheet, size_t index, const char *path,
                       const struct string_list *lines)
{
    struct string_list shown = {0};
    for (size_t i = 0; i < lines->count && shown.count < MAX_STATED_LINES; i++) {
        const char *start = lines->items[i] + strspn(lines->items[i], " \t\r");
        if (!*start || *start == '#')
            continue;
        string_list_adopt(&shown, line_to_show(lines->items[i]));
        char *quoted = xformat("\"%s\"", shown.items[shown.count - 1]);
        state(sheet, quoted, "nccl/conf/%zu/line/%zu", index, i + 1);
        free(quoted);
    }
    char *text = string_list_join(&shown, "; ");
    state(sheet, path, "nccl/conf/%zu/path", index);
    state(sheet, text, "nccl/conf/%zu/text", index);
    free(text);
    string_list_release(&shown);
}

static void state_variables(struct sheet *sheet, const char *topic, bool with_files)
{
    struct string_list stated = {0};
    struct string_list paths = conf_paths(sheet->variables, sheet->call->site->home);
    state_assignments(sheet, topic, sheet->variables, "environment", &stated);
    for (size_t i = 0, found = 0; i < paths.count; i++) {
        struct string_list lines = {0};
        if (conf_read(paths.items[i], &lines) && with_files)
            state_conf(sheet, found++, paths.items[i], &lines);
        state_assignments(sheet, topic, &lines, paths.items[i], &stated);
        string_list_release(&lines);
    }
    string_list_release(&paths);
    string_list_release(&stated);
}

static void state_profile(struct sheet *sheet, const char *path, const char *shown_path)
{
    struct string_list lines = {0};
    conf_read(path, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(lines.items[i]);
        line += text_starts_with(line, "export ") ? strlen("export ") : 0;
        int size = (int)variable_name_length(line);
        if (text_starts_with(line, "NCCL_") && line[size] == '=')
            state(sheet, shown_path, "profile/%.*s", size, line);
    }
    string_list_release(&lines);
}

/* What people's own shells are given, and a command over ssh usually is not. */
static void state_profiles(struct sheet *sheet)
{
    static const char *const own[] = {"~/.profile", "~/.bash_profile", "~/.bashrc"};
    glob_t found = {0};
    if (glob("{/etc/profile,/etc/profile.d/*.sh}", GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            state_profile(sheet, found.gl_pathv[i], found.gl_pathv[i]);
    globfree(&found);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        char *path = xformat("%s%s", sheet->call->site->home, own[i] + 1);
        state_profile(sheet, path, own[i]);
        free(path);
    }
}

void state_nccl_settings(struct sheet *sheet)
{
    struct string_list login = variables_of_process();
    state_variables(sheet, "env", true);
    state_variables(&(struct sheet){sheet->call, &login}, "env_inherited", false);
    string_list_release(&login);
    state_profiles(sheet);
}
