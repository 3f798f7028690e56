/* A new login to each lost host, which tells a restart from a broken connection. */
#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "private.h"

enum {
    REVISIT_SECONDS = 10,
    MAX_ANSWER = 1 << 16,
};

struct visit {
    struct node *node;
    struct stream *stream;
    struct buffer answer;
    bool was_refused;
    size_t *left;
};

static void on_opened(void *context, UNUSED const struct stream_login *login)
{
    struct visit *visit = context;
    AUTO_FREE char *script =
        xformat("echo %s \"$(cat /proc/uptime)\"; exit\n", visit->node->fleet->marker);
    stream_write(visit->stream, script, strlen(script));
}

static void on_output(void *context, const char *data, size_t size)
{
    struct visit *visit = context;
    buffer_append_capped(&visit->answer, data, size, MAX_ANSWER);
}

static void on_diagnostics(UNUSED void *context, UNUSED const char *data, UNUSED size_t size)
{
}

static void on_drained(UNUSED void *context)
{
}

static void on_ended(void *context, enum stream_ending ending, UNUSED const char *cause,
                     UNUSED const char *fix)
{
    struct visit *visit = context;
    visit->stream = NULL;
    visit->was_refused = ending == STREAM_AUTH_FAILED || ending == STREAM_HOST_KEY_REFUSED;
    --*visit->left;
}

static enum revisit conclude(const struct visit *visit)
{
    const struct node *node = visit->node;
    const char *line = strstr(buffer_text(&visit->answer), node->fleet->marker);
    if (!line)
        return visit->was_refused ? REVISIT_REFUSED : REVISIT_SILENT;
    double uptime = strtod(line + strlen(node->fleet->marker), NULL);
    return uptime > 0 && uptime < clock_seconds() - node->link->began ? REVISIT_RESTARTED
                                                                      : REVISIT_ANSWERED;
}

void fleet_revisit(struct fleet *fleet, struct node *const *nodes, size_t count)
{
    static const struct stream_events events = {on_opened, on_output, on_diagnostics, on_drained,
                                                on_ended};
    AUTO_FREE struct visit *visits = xcalloc(count, sizeof(*visits));
    size_t left = fleet->signal ? 0 : count;
    double deadline = clock_seconds();
    for (size_t i = 0; i < count; i++) {
        visits[i] = (struct visit){.node = nodes[i], .left = &left};
        if (!fleet->signal)
            visits[i].stream = node_log_in(nodes[i], &events, &visits[i]);
        deadline = fmax(deadline, clock_seconds() + REVISIT_SECONDS +
                                      2 * nodes[i]->link->first_login_seconds);
    }
    while (left && !fleet->signal && clock_seconds() < deadline)
        uv_run(&fleet->loop, UV_RUN_ONCE);
    for (size_t i = 0; i < count; i++) {
        stream_close(visits[i].stream);
        nodes[i]->revisit = conclude(&visits[i]);
        buffer_release(&visits[i].answer);
    }
}

bool node_was_outlived(const struct node *node)
{
    if (!node->link->has_fallen_silent)
        return false;
    FOR_EACH_NODE (other, node->fleet)
        if (other->link->last_heard > node->link->last_heard + node->fleet->timeout_seconds)
            return true;
    return false;
}
