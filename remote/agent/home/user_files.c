/* The two things that we write outside the prefix: keys, and on request a login profile's block. */
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "marked_file.h"

/*
 * Arguments: u8 dry run, the cluster's name, a description, the wanted lines, and texts that
 * identify lines of ours to remove ("" for all). Output: why the wanted lines cannot be written, or
 * ""; the changes.
 */
int task_authorize(struct task_call *call, struct error *error)
{
    struct marked_file file = {.dry_run = wire_get_u8(&call->arguments)};
    file.only_replaces = wire_get_u8(&call->arguments);
    struct string_list lines = {0};
    file.path = xformat("%s/.ssh/authorized_keys", call->site->home);
    file.mark = marked_file_mark(call->site, wire_get_text(&call->arguments));
    const char *description = wire_get_text(&call->arguments);
    wire_get_list(&call->arguments, &lines);
    wire_get_list(&call->arguments, &file.outdated);
    for (size_t i = 0; i < lines.count; i++)
        string_list_addf(&file.wanted, "%s %s", lines.items[i], file.mark);
    wire_put_text(&call->output, "");
    if (marked_file_update(call, &file, description, error) == 0)
        return 0;
    if (!lines.count || error_is_lack_of_room(error))
        return -1;
    buffer_truncate(&call->output, 0);
    wire_put_text(&call->output, error->text);
    return 0;
}

/* Bash reads only the first that exists of the first three; zsh reads only the last. */
static const char *const profiles[] = {".bash_profile", ".bash_login", ".profile", ".zprofile"};

enum {
    PROFILE_OF_SH = 2,
    PROFILE_OF_ZSH,
};

static size_t profile_in_use(const char *home)
{
    const char *shell = getenv("SHELL");
    if (shell && text_ends_with(shell, "zsh"))
        return PROFILE_OF_ZSH;
    for (size_t i = 0; i < PROFILE_OF_SH && shell && text_ends_with(shell, "bash"); i++) {
        char *path = xformat("%s/%s", home, profiles[i]);
        bool exists = access(path, F_OK) == 0;
        free(path);
        if (exists)
            return i;
    }
    return PROFILE_OF_SH;
}

/* Arguments: u8 dry run, the cluster's name, u8 whether login shells should load env.sh. */
int task_profile(struct task_call *call, struct error *error)
{
    bool dry_run = wire_get_u8(&call->arguments);
    const char *mark = marked_file_mark(call->site, wire_get_text(&call->arguments));
    bool wanted = wire_get_u8(&call->arguments);
    const char *shell = getenv("SHELL");
    if (wanted && shell && (text_ends_with(shell, "csh") || text_ends_with(shell, "fish")))
        return error_set(error,
                         "[cluster] profile needs a POSIX login shell, and this user's is "
                         "%s; remove the setting, or change the shell with chsh",
                         shell);

    struct buffer script = {0};
    shell_quote(&script, call->site->prefix);
    buffer_append_text(&script, "/env.sh");
    size_t chosen = profile_in_use(call->site->home);
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        char *path = xformat("%s/%s", call->site->home, profiles[i]);
        char *description = xformat("block in ~/%s", profiles[i]);
        struct marked_file file = {.path = path, .mark = mark, .dry_run = dry_run};
        string_list_add(&file.outdated, "");
        if (wanted && i == chosen)
            string_list_addf(&file.wanted, "if [ -r %s ]; then . %s; fi # %s", script.data,
                             script.data, mark);
        int result = file.wanted.count || access(path, R_OK) == 0
                         ? marked_file_update(call, &file, description, error)
                         : 0;
        free(path);
        free(description);
        if (result < 0)
            return -1;
    }
    return 0;
}
