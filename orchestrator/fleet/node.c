/* What has become of a host during a command. */
#include <stdlib.h>

#include "common/untrusted.h"
#include "private.h"

enum {
    MAX_CHANGES = 1000
};

const char *node_status_name(enum node_status status)
{
    static const char *const names[] = {[NODE_OK] = "ok",
                                        [NODE_CHANGED] = "changed",
                                        [NODE_FAILED] = "failed",
                                        [NODE_UNREACHABLE] = "unreachable"};
    return names[status];
}

bool node_is_usable(const struct node *node)
{
    return node->link->state == LINK_READY && node->status < NODE_FAILED;
}

void node_send(struct node *node, enum frame_type type, uint32_t id, const void *payload,
               size_t size)
{
    if (node->link->state != LINK_READY)
        return;
    AUTO(buffer) frame = {0};
    frame_put(&frame, (uint8_t)type, id, payload, size);
    stream_write(node->link->stream, frame.data, frame.size);
}

static void blame(const struct node *node, enum finding_id id, const char *fix, char *message)
{
    findings_add(node->fleet->findings, SEVERITY_ERROR, id, node->host->name, fix, "%s", message);
    free(message);
}

void node_fail(struct node *node, enum finding_id id, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    blame(node, id, fix, xvformat(format, args));
    va_end(args);
    if (node->status < NODE_FAILED)
        node->status = NODE_FAILED;
}

void node_unfit(struct node *node, enum finding_id id, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    blame(node, id, fix, xvformat(format, args));
    va_end(args);
    node->is_unfit = true;
}

void node_take_changes(struct node *node, struct wire_reader changes)
{
    while (wire_more(&changes) && node->changes.count < MAX_CHANGES) {
        struct change change = change_get(&changes);
        enum change_action action = change.action;
        AUTO_FREE char *what = untrusted_to_line(change.what, 300);
        string_list_addf(&node->changes, "%c %s",
                         action == CHANGE_ADD || action == CHANGE_REMOVE ? action : CHANGE_UPDATE,
                         what);
        if (node->status == NODE_OK)
            node->status = NODE_CHANGED;
    }
}
