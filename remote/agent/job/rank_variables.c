#include "rank_variables.h"

#include <fnmatch.h>
#include <string.h>

#include "common/tasks.h"
#include "common/text.h"

static bool mentions(const struct environment *environment, const char *name)
{
    for (size_t i = 0; i < environment->count; i++)
        if (strcmp(environment->steps[i].name, name) == 0)
            return true;
    return false;
}

/* Those that neither the login nor `overruling` has a word on. */
static void apply_defaults(const struct environment *defaults, const struct string_list *login,
                           const struct environment *overruling, struct string_list *variables)
{
    for (struct env_step *step = defaults->steps; step < defaults->steps + defaults->count; step++)
        if (!variables_get(login, step->name) && !mentions(overruling, step->name))
            environment_apply(&(struct environment){step, 1}, variables);
}

static void settle(const struct string_list *variables, const char *name)
{
    const char *value = variables_get(variables, name);
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static void settle_all(const struct string_list *variables, const struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        settle(variables, environment->steps[i].name);
}

void rank_variables_adopt(const struct string_list *login, const struct environment *environment,
                          const struct rank_setup *setup)
{
    AUTO(string_list) own = variables_of_process();
    AUTO(string_list) variables = {0};
    for (size_t i = 0; i < own.count; i++)
        if (text_starts_with(own.items[i], "OMPI_COMM_WORLD_") ||
            text_starts_with(own.items[i], JOB_FOLDER_VARIABLE "="))
            string_list_add(&variables, own.items[i]);
    string_list_extend(&variables, login);

    environment_apply(&setup->identity, &variables);
    /* Before, for the user's values to refer to; and after, for those that follow from the user's.
     */
    apply_defaults(&setup->defaults, login, &(struct environment){0}, &variables);
    environment_apply(environment, &variables);
    apply_defaults(&setup->defaults, login, environment, &variables);

    settle(&variables, "PATH");
    settle(&variables, "LD_LIBRARY_PATH");
    settle(&variables, "TMPDIR");
    settle_all(&variables, &setup->identity);
    settle_all(&variables, &setup->defaults);
    settle_all(&variables, environment);
}

/* If `folder` lies in a deployed tree, makes it lead into the version of this moment. */
static void pin_folder(char **folder)
{
    AUTO_FREE char *real = realpath(*folder, NULL);
    if (real && fnmatch("*/store/*/version-*", real, 0) == 0) {
        free(*folder);
        *folder = TAKE(real);
    }
}

void rank_variables_pin_versions(struct string_list *words)
{
    static const char *const search_paths[] = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
    for (size_t i = 0; i < COUNT_OF(search_paths); i++) {
        AUTO_FREE char *old = xstrdup_optional(getenv(search_paths[i]));
        AUTO(string_list) folders = {0};
        for (char *rest = old; rest;) {
            char *folder = xstrdup(strsep(&rest, ":"));
            if (*folder == '/')
                pin_folder(&folder);
            string_list_adopt(&folders, folder);
        }
        AUTO_FREE char *pinned = string_list_join(&folders, ":");
        if (old)
            setenv(search_paths[i], pinned, 1);
    }
    /* Not the program's own name, which may be a link that it is known by. */
    AUTO_FREE char *program = words->count ? words->items[0] : NULL;
    if (!program)
        return;
    const char *slash = strrchr(program, '/');
    AUTO_FREE char *folder = xstrndup(program, slash ? (size_t)(slash - program) : 0);
    pin_folder(&folder);
    words->items[0] = xformat("%s%s", folder, slash ? slash : program);
}
