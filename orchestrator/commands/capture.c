#include "capture.h"

#include <unistd.h>

#include "model/json.h"

enum {
    TOTAL_BYTES = 32 << 20,
    MIN_BYTES = 16 << 10,
    MAX_BYTES = 8 << 20,
};

void capture_take(struct capture *capture, size_t host_count, int fd, const char *data, size_t size)
{
    size_t share = TOTAL_BYTES / host_count;
    size_t limit = share < MIN_BYTES ? MIN_BYTES : share > MAX_BYTES ? MAX_BYTES : share;
    struct buffer *stream = &capture->streams[fd == STDERR_FILENO];
    size_t dropped =
        buffer_append_keeping_ends(stream, data, size, limit, capture->marks_cut ? CUT_MARK : "");
    capture->dropped += dropped;
    if (dropped)
        capture->cut_at[fd == STDERR_FILENO] = limit / 2;
}

void capture_finish(struct capture *capture, struct invocation *invocation, size_t index)
{
    static const char *const names[] = {"stdout", "stderr"};
    static const char *const cut_names[] = {"stdout_cut_at", "stderr_cut_at"};
    json_t *host = option(invocation, OPTION_JSON) ? invocation_host_json(invocation, index) : NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (host)
            json_object_set_new(
                host, names[i],
                json_from_bytes(buffer_text(&capture->streams[i]), capture->streams[i].size));
        if (host && capture->cut_at[i])
            json_object_set_new(host, cut_names[i], json_integer((json_int_t)capture->cut_at[i]));
        buffer_release(&capture->streams[i]);
    }
    if (!capture->dropped)
        return;
    if (host)
        json_object_set_new(host, "dropped_bytes", json_integer((json_int_t)capture->dropped));
    findings_add(&invocation->findings, SEVERITY_WARNING, FINDING_OUTPUT_CUT,
                 fleet_node(invocation->operation.fleet, index)->host->name,
                 "stream it (exec --stream, or launch without --json), or write it to a file there",
                 "the output was too long to keep, and its middle is left out");
}
