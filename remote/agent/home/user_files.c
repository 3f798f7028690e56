/* The two things that we write outside the prefix: keys, and on request a login profile's block. */
#include <stdlib.h>
#include <unistd.h>

#include "../prefix.h"
#include "common/text.h"
#include "marked_file.h"

int task_authorize(struct task_call *call, struct error *error)
{
    AUTO(authorize_request) request = authorize_request_get(&call->arguments);
    struct marked_file file = {.path = xformat("%s/.ssh/authorized_keys", call->site->home),
                               .mark = prefix_mark(call->site, request.cluster_name),
                               .outdated = request.outdated,
                               .only_replaces = request.only_replaces};
    for (size_t i = 0; i < request.lines.count; i++)
        string_list_addf(&file.wanted, "%s %s", request.lines.items[i], file.mark);
    wire_put_text(&call->output, "");
    if (marked_file_update(call, &file, request.description, error) == 0)
        return 0;
    if (!request.lines.count || error_is_lack_of_room(error))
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
        AUTO_FREE char *path = xformat("%s/%s", home, profiles[i]);
        if (access(path, F_OK) == 0)
            return i;
    }
    return PROFILE_OF_SH;
}

int task_profile(struct task_call *call, struct error *error)
{
    struct profile_request request = profile_request_get(&call->arguments);
    const char *mark = prefix_mark(call->site, request.cluster_name);
    const char *shell = getenv("SHELL");
    if (request.loads_env && shell &&
        (text_ends_with(shell, "csh") || text_ends_with(shell, "fish")))
        return error_set(error,
                         "[cluster] profile needs a POSIX login shell, and this user's is "
                         "%s; remove the setting, or change the shell with chsh",
                         shell);

    struct buffer script = {0};
    shell_quote(&script, call->site->prefix);
    buffer_append_text(&script, "/env.sh");
    size_t chosen = profile_in_use(call->site->home);
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        AUTO_FREE char *path = xformat("%s/%s", call->site->home, profiles[i]);
        AUTO_FREE char *description = xformat("block in ~/%s", profiles[i]);
        struct marked_file file = {.path = path, .mark = mark};
        string_list_add(&file.outdated, "");
        if (request.loads_env && i == chosen)
            string_list_addf(&file.wanted, "if [ -r %s ]; then . %s; fi # %s", script.data,
                             script.data, mark);
        if ((file.wanted.count || access(path, R_OK) == 0) &&
            marked_file_update(call, &file, description, error) < 0)
            return -1;
    }
    return 0;
}
