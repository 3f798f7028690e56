/* Making the prefix ready for use, with this agent kept in it. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../copy.h"
#include "../prefix.h"
#include "../processes.h"
#include "common/files.h"
#include "common/text.h"

static int check_filesystem(const char *prefix, struct error *error)
{
    char *nearest = xstrdup(prefix);
    struct statvfs filesystem = {0};
    while (statvfs(nearest, &filesystem) < 0 && strcmp(nearest, "/") != 0) {
        char *parent = path_parent(nearest);
        free(nearest);
        nearest = parent;
    }
    int result = 0;
    if (filesystem.f_flag & (ST_NOEXEC | ST_RDONLY))
        result = error_set(error, "the prefix %s is on a filesystem mounted %s" OTHER_PREFIX,
                           prefix, filesystem.f_flag & ST_RDONLY ? "read-only" : "noexec");
    else if (strcmp(nearest, prefix) != 0 && access(nearest, W_OK) < 0)
        result =
            error_set(error, "the prefix %s cannot be made, as %s is not writable" OTHER_PREFIX,
                      prefix, nearest);
    free(nearest);
    return result;
}

static int keep_agent(const char *prefix, const char *name, struct error *error)
{
    struct string_list names = {0};
    char *folder = xformat("%s/bin", prefix);
    char *path = xformat("%s/%s", folder, name);
    int result = -1;
    if (folder_make(folder, 0700, error) == 0 && folder_list(folder, &names, error) == 0)
        result = copy_agent(path, error);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        if (!text_starts_with(names.items[i], KEPT_AGENT_START) ||
            text_starts_with(names.items[i], name))
            continue;
        char *outdated = xformat("%s/%s", folder, names.items[i]);
        unlink(outdated);
        free(outdated);
    }
    free(folder);
    free(path);
    return result;
}

int task_claim(struct task_call *call, struct error *error)
{
    const char *prefix = call->site->prefix;
    struct claim_request request = claim_request_get(&call->arguments);
    int state = prefix_inspect(call->site, error);
    if (state < 0 || state == PREFIX_FOREIGN || check_filesystem(prefix, error) < 0)
        return -1;

    struct stat status;
    if (state == PREFIX_UNMARKED)
        task_change(call, CHANGE_ADD, "prefix's marker");
    else if (state != PREFIX_OURS)
        task_change(call, CHANGE_ADD, "prefix");
    else if (stat(prefix, &status) == 0 && (status.st_mode & 077))
        task_change(call, CHANGE_UPDATE, "prefix (to make it private)");
    if (*request.agent_name)
        task_change(call, CHANGE_ADD, "nccl-agent");
    if (call->dry_run || request.only_checks || call->output.size == 0)
        return 0;
    finish_despite_stop();
    if (state != PREFIX_OURS && prefix_make(prefix, (enum prefix_state)state, error) < 0)
        return -1;
    if (chmod(prefix, 0700) < 0)
        return error_errno(error, "cannot make %s private", prefix);
    return *request.agent_name ? keep_agent(prefix, request.agent_name, error) : 0;
}
