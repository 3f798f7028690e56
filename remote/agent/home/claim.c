/* Making the prefix ready for use, with this agent kept in it. */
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
    struct statvfs filesystem;
    AUTO_FREE char *nearest = prefix_filesystem(prefix, &filesystem);
    if (filesystem.f_flag & (ST_NOEXEC | ST_RDONLY))
        return error_set(error, "the prefix %s is on a filesystem mounted %s" OTHER_PREFIX, prefix,
                         filesystem.f_flag & ST_RDONLY ? "read-only" : "noexec");
    if (strcmp(nearest, prefix) != 0 && access(nearest, W_OK) < 0)
        return error_set(error, "the prefix %s cannot be made, as %s is not writable" OTHER_PREFIX,
                         prefix, nearest);
    return 0;
}

static int keep_agent(const char *prefix, const char *name, struct error *error)
{
    AUTO(string_list) names = {0};
    AUTO_FREE char *folder = xformat("%s/bin", prefix);
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    if (folder_make(folder, 0700, error) < 0 || folder_list(folder, &names, error) < 0 ||
        copy_agent(path, error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *other = xformat("%s/%s", folder, names.items[i]);
        if (text_starts_with(names.items[i], KEPT_AGENT_START) &&
            !text_starts_with(names.items[i], name))
            unlink(other);
    }
    return 0;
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
