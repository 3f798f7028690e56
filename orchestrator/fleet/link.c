/* One host's connection: login, bootstrap, then frames until either side leaves. */
#include <math.h>

#include "common/clock.h"
#include "private.h"

enum {
    MAX_COMPLAINTS = 4096,
    LEAVING_SECONDS = 13,
    SILENT_SECONDS = 5,
    RETRY_SECONDS = 5,
    RETRY_TIMEOUT_SECONDS = 10,
    SLOWEST_UPLOAD_BYTES_A_SECOND = 250000,
};

static void close_link(struct node *node)
{
    struct link *link = node->link;
    enum link_state was = link->state;
    link->state = LINK_CLOSED;
    if (was == LINK_IDLE || was == LINK_CLOSED)
        return;
    stream_close(TAKE(link->stream));
    stream_close(TAKE(link->spare));
    node->fleet->open_links--;
    node->fleet->connecting -= was < LINK_READY;
    tasks_lose(node);
}

void node_disconnect(struct node *node)
{
    stream_close(TAKE(node->link->former));
    close_link(node);
}

void node_leave(struct node *node)
{
    struct link *link = node->link;
    if (link->state == LINK_LEAVING)
        return;
    if (link->state != LINK_READY || !link->tasks) {
        node_disconnect(node);
        return;
    }
    stream_close(TAKE(link->spare));
    node_send(node, FRAME_GOODBYE, 0, NULL, 0);
    link->state = LINK_LEAVING;
    link->silent_beats = 0;
}

static void lose(struct node *node, enum finding_id id, const char *cause, const char *fix)
{
    if (node->link->state != LINK_LEAVING) {
        node_fail(node, id, fix, "%s", cause);
        node->status = NODE_UNREACHABLE;
    }
    node_disconnect(node);
}

bool node_is_away(const struct node *node)
{
    return node->link->is_away && node->fleet->away_timeout_seconds > 0 &&
           node->status < NODE_FAILED;
}

double node_silence(const struct node *node)
{
    return node->link->unheard_beats * node->fleet->beat_seconds;
}

static bool may_come_back(const struct node *node)
{
    return node->fleet->away_timeout_seconds > 0 && node->prefix && node->status < NODE_FAILED;
}

static void retry_after(struct node *node, double seconds)
{
    struct link *link = node->link;
    link->retry_beat = link->unheard_beats + (unsigned)(seconds / node->fleet->beat_seconds);
}

/* Returns false, and does nothing, unless the host may come back. */
static bool step_away(struct node *node)
{
    if (!may_come_back(node))
        return false;
    retry_after(node, node->link->is_away ? RETRY_SECONDS : 0);
    node->link->is_away = true;
    close_link(node);
    return true;
}

static void fail_to_start(struct node *node, const char *what_happened)
{
    if (step_away(node))
        return;
    bootstrap_blame(node, what_happened);
    node_disconnect(node);
}

static void note_heard(struct link *link)
{
    link->last_heard = clock_seconds();
    link->unheard_beats = link->retry_beat = 0;
    link->is_away = link->was_spare_refused = false;
    stream_close(TAKE(link->spare));
}

static int take_hello(struct node *node, const struct frame *frame)
{
    struct fleet *fleet = node->fleet;
    struct wire_reader reader = {frame->payload, frame->size, false};
    const char *prefix = wire_get_text(&reader);
    if (frame->type != FRAME_HELLO || *prefix != '/')
        return -1;
    if (!node->prefix) {
        node->prefix = xstrdup(prefix);
        node->home = xstrdup(wire_get_text(&reader));
        node->link->first_login_seconds = clock_seconds() - node->link->began;
    }
    note_heard(node->link);
    node->agent_is_kept = !node->link->upload;
    node->link->state = LINK_READY;
    buffer_release(&node->link->complaints);
    fleet->connecting--;
    if (fleet->ready)
        fleet->ready(node, fleet->ready_context);
    return 0;
}

static void take_frames(struct node *node, const char *data, size_t size)
{
    struct link *link = node->link;
    struct frame frame;
    int found = 0;
    frame_splitter_feed(&link->inbox, data, size);
    while (found >= 0 && link->state != LINK_CLOSED &&
           (found = frame_splitter_next(&link->inbox, PROTOCOL_CHUNK, &frame)) > 0)
        found = link->state == LINK_AWAITING_HELLO ? take_hello(node, &frame)
                                                   : tasks_take_frame(node, &frame, false);
    if (found < 0) {
        node_fail(node, FINDING_AGENT_FAILED,
                  "stop what the login's start-up files print in the background",
                  "something other than the agent writes to the connection");
        node_disconnect(node);
    }
}

static void on_opened(void *context, const struct stream_login *login)
{
    struct node *node = context;
    node->link->state = LINK_STARTING_AGENT;
    if (!node->host_key)
        node->host_key = xstrdup_optional(login->host_key);
    node->cluster_key_was_refused = login->cluster_key_was_refused;
    node->safeguard = login->safeguard;
    node->is_behind_jump_host = login->is_behind_jump_host;
    node->is_relayed = login->is_relayed;
    bootstrap_start(node);
}

static void on_output(void *context, const char *data, size_t size)
{
    struct node *node = context;
    struct link *link = node->link;
    if (link->state != LINK_STARTING_AGENT) {
        if (link->state != LINK_LEAVING)
            link->silent_beats = 0;
        if (link->state == LINK_READY)
            note_heard(link);
        take_frames(node, data, size);
        return;
    }
    enum progress progress = bootstrap_hear(node, data, size);
    if (progress == PROGRESS_FAILED) {
        node_disconnect(node);
    } else if (progress == PROGRESS_DONE) {
        link->state = LINK_AWAITING_HELLO;
        link->silent_beats = 0;
        take_frames(node, link->greeting.data, link->greeting.size);
        buffer_release(&link->greeting);
    }
}

static void on_diagnostics(void *context, const char *data, size_t size)
{
    struct node *node = context;
    buffer_append_capped(&node->link->complaints, data, size, MAX_COMPLAINTS);
}

static void on_drained(void *context)
{
    struct node *node = context;
    if (node->link->state == LINK_STARTING_AGENT)
        bootstrap_send_more(node);
    else
        tasks_resume(node);
}

static void lose_agent(struct node *node)
{
    lose(node, FINDING_SSH_UNREACHABLE, "the agent ended in the middle of the work",
         "check whether the host restarted or ran out of memory; an agent also leaves when this "
         "machine is suspended or cut off for too long, which [ssh] timeout can lengthen");
}

static void on_ended(void *context, enum stream_ending ending, const char *cause, const char *fix)
{
    struct node *node = context;
    node->link->stream = NULL;
    node->has_refused_login = ending == STREAM_AUTH_FAILED;
    if (node->has_refused_login && node->may_refuse_login)
        node_disconnect(node);
    else if (node->has_refused_login)
        lose(node, FINDING_SSH_AUTH, cause, fix);
    else if (ending == STREAM_HOST_KEY_REFUSED)
        lose(node, FINDING_SSH_HOST_KEY, cause, fix);
    else if (step_away(node))
        return;
    else if (ending != STREAM_ENDED)
        lose(node, FINDING_SSH_UNREACHABLE, cause, fix);
    else if (node->link->state < LINK_READY)
        fail_to_start(node, "the login ended before the agent started");
    else
        lose_agent(node);
}

static const struct stream_events link_events = {on_opened, on_output, on_diagnostics, on_drained,
                                                 on_ended};

struct stream *node_log_in(const struct node *node, const struct stream_events *events,
                           void *context)
{
    const struct host *host = node->host;
    struct stream_target target = {.name = host->name,
                                   .address = host->address,
                                   .user = host->user,
                                   .port = host->port,
                                   .identity = host->identity,
                                   .jump = host->jump,
                                   .has_cluster_key = node->link->has_cluster_key};
    /* With a long [ssh] timeout, one try into the void would use up the time for coming back. */
    if (node->prefix)
        target.retry_timeout_seconds = RETRY_TIMEOUT_SECONDS + 2 * node->link->first_login_seconds;
    return stream_open(node->fleet->transport, &target, "exec /bin/sh", events, context);
}

static void open_link(struct node *node, struct stream *stream)
{
    struct link *link = node->link;
    buffer_release(&link->greeting);
    buffer_release(&link->complaints);
    frame_splitter_release(&link->inbox);
    link->upload = NULL;
    link->uploaded = link->silent_beats = 0;
    link->programs = NULL;
    link->stream = stream;
    link->state = LINK_LOGGING_IN;
    node->fleet->connecting++;
    node->fleet->open_links++;
}

void node_connect(struct node *node)
{
    node->link->began = clock_seconds();
    open_link(node, node_log_in(node, &link_events, node));
}

static void on_former_ended(void *context, UNUSED enum stream_ending ending,
                            UNUSED const char *cause, UNUSED const char *fix)
{
    struct node *node = context;
    node->link->former = NULL;
}

/* The old stream is left to end by itself, since a keeper may take a close for our death. */
static void on_spare_opened(void *context, const struct stream_login *login)
{
    static const struct stream_events former_events = {.ended = on_former_ended};
    struct node *node = context;
    struct link *link = node->link;
    struct stream *spare = TAKE(link->spare);
    stream_close(link->former);
    link->former = TAKE(link->stream);
    stream_redirect(link->former, &former_events);
    link->is_away = true;
    close_link(node);
    stream_redirect(spare, &link_events);
    open_link(node, spare);
    on_opened(node, login);
}

/* No failure counts, since the silent stream may yet speak, also after a certificate's expiry. */
static void on_spare_ended(void *context, enum stream_ending ending, UNUSED const char *cause,
                           UNUSED const char *fix)
{
    struct node *node = context;
    node->link->spare = NULL;
    node->link->was_spare_refused = ending == STREAM_AUTH_FAILED;
    retry_after(node, RETRY_SECONDS);
}

/* A connection can be dead and stay open for minutes, as when our address has changed. */
static void try_to_come_back(struct node *node)
{
    static const struct stream_events spare_events = {.opened = on_spare_opened,
                                                      .ended = on_spare_ended};
    struct link *link = node->link;
    if (!may_come_back(node) || link->unheard_beats <= link->retry_beat)
        return;
    if (link->is_away && link->state == LINK_CLOSED)
        open_link(node, node_log_in(node, &link_events, node));
    else if (link->state == LINK_READY && node_silence(node) > SILENT_SECONDS && !link->spare &&
             !link->was_spare_refused)
        link->spare = node_log_in(node, &spare_events, node);
}

static void check_starting(struct node *node, double silence)
{
    const struct fleet *fleet = node->fleet;
    /* The shell is silent while the agent crosses a link that all the uploads may share. */
    double sending = (double)fleet->agent_bytes_sent / SLOWEST_UPLOAD_BYTES_A_SECOND;
    if (silence <= fleet->timeout_seconds + (node->link->upload ? sending : 0))
        return;
    if (node->link->upload && !node_is_away(node))
        lose(node, FINDING_SSH_UNREACHABLE, "the host fell silent while the agent was being sent",
             "check the host and the network, or raise [ssh] timeout");
    else
        fail_to_start(node, "the login gave no shell within [ssh] timeout");
}

static void lose_to_silence(struct node *node, double seconds)
{
    AUTO_FREE char *cause = xformat("lost: it has been silent for %g s", seconds);
    node->link->has_fallen_silent = true;
    lose(node, FINDING_SSH_UNREACHABLE, cause,
         "check the host and the network, or raise [ssh] timeout");
}

void node_give_up(struct node *node, bool is_for_silence)
{
    if (node->status >= NODE_FAILED)
        return;
    if (is_for_silence)
        lose_to_silence(node, floor(node_silence(node)));
    else
        lose_agent(node);
}

/* Fails and disconnects the node, as stuck if it still answers and else as lost. */
static void give_up_task(struct node *node, double waited_seconds)
{
    double silence = node->link->silent_beats * node->fleet->beat_seconds;
    if (silence > waited_seconds / 2) {
        lose_to_silence(node, silence);
        return;
    }
    node_fail(node, FINDING_HOST_STUCK, "look for a hung filesystem or driver there (`dmesg`)",
              "the host answers, but a step has made no progress for %g s", waited_seconds);
    node_disconnect(node);
}

static void ping(struct node *node)
{
    AUTO(buffer) timeout = {0};
    double seconds = fmax(node->fleet->agent_timeout_seconds, PROTOCOL_AGENT_TIMEOUT_SECONDS);
    wire_put_u32(&timeout, (uint32_t)fmin(seconds, UINT32_MAX));
    node_send(node, FRAME_PING, 0, timeout.data, timeout.size);
    container_send(node, FRAME_PING, 0, timeout.data, timeout.size);
}

void node_beat(struct node *node)
{
    struct link *link = node->link;
    const struct fleet *fleet = node->fleet;
    double limit =
        fleet->away_timeout_seconds > 0 ? fleet->away_timeout_seconds : fleet->timeout_seconds;
    link->unheard_beats++;
    if (node_is_away(node) && node_silence(node) > limit)
        lose_to_silence(node, limit);
    try_to_come_back(node);
    if (link->state <= LINK_LOGGING_IN || link->state == LINK_CLOSED)
        return;
    double silence = ++link->silent_beats * fleet->beat_seconds;
    if (link->state < LINK_READY) {
        check_starting(node, silence);
    } else if (link->state == LINK_LEAVING) {
        if (silence > LEAVING_SECONDS)
            node_disconnect(node);
    } else if (silence + fleet->beat_seconds > limit) {
        lose_to_silence(node, limit);
    } else {
        ping(node);
        double waited = tasks_beat(node);
        if (waited > 0)
            give_up_task(node, waited);
    }
}
