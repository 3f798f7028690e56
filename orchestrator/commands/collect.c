#include "job/collect.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/commands.h"
#include "common/files.h"
#include "common/units.h"
#include "job/launch.h"
#include "model/json.h"

/* Often only rank 0 writes a checkpoint, so one host that has the path is enough. */
static void report_absent(const struct collected *hosts, size_t count, const char *path,
                          struct findings *findings)
{
    size_t absent = 0;
    for (size_t i = 0; i < count; i++)
        absent += hosts[i].is_absent;
    for (size_t i = 0; i < count; i++)
        if (hosts[i].is_absent)
            findings_add(findings, absent == count ? SEVERITY_ERROR : SEVERITY_WARNING,
                         FINDING_NOT_COLLECTED, hosts[i].node->host->name,
                         "a relative path starts in the home, or with an artifact's name",
                         "%s does not exist there", path);
}

/* People hand their hosts back next, so the copy must be on the disk. */
static void sync_folder(const char *folder, struct findings *findings)
{
    struct error error;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0) {
        error_format_errno(&error, "cannot write to %s", folder);
        findings_add(findings, SEVERITY_ERROR, FINDING_NOT_COLLECTED, NULL, "collect again", "%s",
                     error.text);
    }
    if (fd >= 0)
        close(fd);
}

static void summarize(struct invocation *invocation, const struct collected *hosts, size_t count,
                      const char *folder)
{
    struct collected all = {0};
    size_t giving = 0;
    for (const struct collected *host = hosts; host < hosts + count; host++) {
        json_object_update_new(invocation_host_json(invocation, host->node->index),
                               json_pack("{s:I, s:I, s:I}", "files", (json_int_t)host->files,
                                         "bytes", (json_int_t)host->bytes, "fetched_bytes",
                                         (json_int_t)host->fetched_bytes));
        all.files += host->files;
        all.bytes += host->bytes;
        all.fetched_bytes += host->fetched_bytes;
        giving += host->files > 0;
    }
    if (all.files)
        console_print(STDOUT_FILENO, STYLE_PLAIN,
                      "%" PRIu64 " file%s of %zu host%s verified in %s: %s, of which %s came now\n",
                      all.files, plural(all.files), giving, plural(giving), folder,
                      size_to_text(all.bytes).text, size_to_text(all.fetched_bytes).text);
}

int command_collect(struct invocation *invocation, struct error *error)
{
    const struct string_list *operands = &invocation->options.operands;
    if (operands->count != 2 || !*operands->items[0] || !*operands->items[1])
        return error_set(error, "collect takes a path on the hosts and a folder here, as in "
                                "\"collect checkpoints results\"");
    const char *path = operands->items[0];
    const char *folder = operands->items[1];
    if (folder_make(folder, 0777, error) < 0 || invocation_open_state(invocation, error) < 0 ||
        invocation_make_fleet(invocation, false, error) < 0)
        return -1;
    invocation_connect(invocation);

    struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct collected *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    size_t count = 0;
    FOR_EACH_USABLE (node, fleet)
        hosts[count++] =
            (struct collected){node, .path = launch_path(invocation->cluster, node, path)};
    console_phase_begin("collect");
    collect_from_hosts(fleet, hosts, count, folder, NULL, &invocation->findings);
    invocation_leave_hosts(invocation);
    report_absent(hosts, count, path, &invocation->findings);
    if (!fleet_signal(fleet))
        sync_folder(folder, &invocation->findings);
    summarize(invocation, hosts, count, folder);
    for (size_t i = 0; i < count; i++)
        free(hosts[i].path);
    return 0;
}
