#include "keepers.h"

#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "common/clock.h"
#include "common/hostlist.h"
#include "common/live.h"
#include "fleet/container.h"
#include "launch_setup.h"
#include "model/json_values.h"
#include "mpirun.h"

enum {
    TIMEOUT_SECONDS = 600,
    /* TCP tries again 25 s into an outage, and next after 51. */
    PEER_SILENCE_SECONDS = 60,
    SILENT_SECONDS = 5,
    PING_SECONDS = 1,
    SEEN_BYTES = 128 << 10,
    /* The hub's own time limit comes later, so that the controller can take its snapshot. */
    SNAPSHOT_SECONDS = 60,
    LEAVING_SECONDS = 13,
    UNREAD_LEAVING_SECONDS = 3,
    MAX_NEWS = 1 << 20,
};

struct keeper_link {
    struct keepers *keepers;
    struct job_host *host;
    uint32_t place;
    struct task *task;
    struct buffer orders; /* all so far: a new connection gets them again */
    struct frame_splitter news;
    uint64_t received;
    uint64_t acknowledged;
    double last_ping;
    unsigned login_count; /* 0 until the keeper is started */
    bool has_last_news;
    bool is_broken;
    bool is_finished;
};

struct keepers {
    struct job_handle *handle;
    struct job_record *record;
    struct keeper_link *links;
    size_t count;
    size_t finished;
    struct keeper_limits limits;
    struct digest_text token;
    struct keeper_ports ports;
    bool has_ports;
    bool has_ordered_detach;
    bool is_ending;
    size_t silent_count;
    double last_turn;
    double starting_seconds; /* those in which all hosts were heard */
    double signal_time;
};

static void order(struct keeper_link *link, enum keeper_order type, uint32_t id,
                  const struct buffer *payload)
{
    size_t start = link->orders.size;
    frame_put(&link->orders, (uint8_t)type, id, payload->data, payload->size);
    if (link->task)
        task_write(link->task, link->orders.data + start, link->orders.size - start);
}

static void order_end(struct keepers *keepers, enum kept_ending ending, uint32_t blamed)
{
    AUTO(buffer) payload = {0};
    wire_put_u8(&payload, (uint8_t)ending);
    for (size_t i = 0; i < keepers->count && !keepers->is_ending; i++)
        order(&keepers->links[i], ORDER_END, blamed, &payload);
    keepers->is_ending = true;
}

static void tell_seen(struct keeper_link *link, enum keeper_order type)
{
    AUTO(buffer) payload = {0};
    AUTO(buffer) frame = {0};
    wire_put_u64(&payload, link->received);
    frame_put(&frame, (uint8_t)type, 0, payload.data, payload.size);
    task_write(link->task, frame.data, frame.size);
    link->acknowledged = link->received;
    link->last_ping = clock_seconds();
}

static void start_launcher(struct job_host *host, const char *daemon_command)
{
    struct job_handle *handle = host->handle;
    size_t place = (size_t)(host - handle->hosts);
    AUTO(buffer) arguments = {0};
    host->was_started = true;
    mpirun_arguments(handle->cluster, handle->job, host->node, daemon_command, &arguments);
    launch_put_setup(handle->cluster, handle->job, place, handle->keepers->ports, &arguments);
    order(&handle->keepers->links[place], ORDER_LAUNCH, 0, &arguments);
}

static void take_event(struct keeper_link *link, const struct frame *frame)
{
    struct keepers *keepers = link->keepers;
    const struct job_share *share = &keepers->record->shares[link->place];
    job_record_take_events(keepers->record, link->place, frame->payload, frame->size);
    if (!share->ending)
        return;
    /* What mpirun says of being ended would hide why the job was. */
    link->host->reader.is_muted = true;
    /* The hub tells all, but for those that have yet to join it; nor does it miss those. */
    if (link->place == 0 || share->ending != KEPT_HOST_LOST ||
        keepers->handle->started_ranks < keepers->handle->outcome.rank_count)
        order_end(keepers, share->ending, share->blamed);
    job_settle(keepers->handle, JOB_EXITED);
}

static void take_news(struct keeper_link *link, const struct frame *frame)
{
    struct keepers *keepers = link->keepers;
    if (frame->type == NEWS_REPORTS) {
        job_take_reports(link->host, frame->payload, frame->size);
    } else if (frame->type == NEWS_LAUNCHER_OUTPUT) {
        job_take_launcher_output(link->host, frame->payload, frame->size);
    } else if (frame->type == NEWS_EVENT) {
        take_event(link, frame);
    } else if (frame->type == NEWS_LAST) {
        link->has_last_news = true;
    } else if (frame->type == NEWS_PORTS && link->place == 0 && !keepers->has_ports) {
        keepers->ports =
            keeper_ports_get(&(struct wire_reader){frame->payload, frame->size, false});
        keepers->has_ports = true;
        start_launcher(link->host, NULL);
    }
}

static void on_news(void *context, const char *data, size_t size)
{
    struct keeper_link *link = context;
    struct frame frame;
    int found;
    link->received += size;
    frame_splitter_feed(&link->news, data, size);
    while ((found = frame_splitter_next(&link->news, MAX_NEWS, &frame)) > 0)
        take_news(link, &frame);
    link->is_broken |= found < 0;
    if (link->has_last_news || link->received - link->acknowledged >= SEEN_BYTES)
        tell_seen(link, ORDER_SEEN);
}

/* Called on every tick, so also while the command waits for something else. */
static void on_writable(void *context)
{
    struct keeper_link *link = context;
    if (clock_seconds() - link->last_ping >= PING_SECONDS)
        tell_seen(link, ORDER_SEEN);
}

static void on_link_ended(void *context, int status, const char *cause)
{
    struct keeper_link *link = context;
    link->task = NULL;
    if (status == TASK_FAILED && link->login_count == 1)
        task_blame(link->host->node, "start the job", status, cause);
    link->is_broken |= status != TASK_LOST && !link->has_last_news;
}

static void put_start(const struct keeper_link *link, struct buffer *arguments)
{
    const struct keepers *keepers = link->keepers;
    const struct job *job = keepers->handle->job;
    const struct node *node = link->host->node;
    json_auto_t *heading = json_copy(keepers->record->heading);
    json_object_set_new(heading, "place", json_integer(link->place));
    json_object_set_new(heading, "mpi_name", json_string(link->host->mpi_name));
    json_object_set_new(heading, "address", json_from_text(node->plan->address));
    AUTO_FREE char *line = json_dumps(heading, 0);
    keeper_request_put(
        arguments, &(struct keeper_request){job->id, line, link->place, (uint32_t)keepers->count,
                                            (uint32_t)keepers->record->rank_count,
                                            (uint32_t)job_slots(job, node), job->launch->detaches,
                                            node_container_arguments(node)});
    struct keeper_limits limits = keepers->limits;
    limits.is_relayed = node->is_relayed;
    keeper_limits_put(arguments, &limits);
    keeper_hub_put(arguments, &(struct keeper_hub){launch_first_address(job), keepers->ports.hub,
                                                   keepers->token.hex});
    bool watches_gpus = job->launch->detaches && job->timeout_seconds > 0 && node->facts->has_gpu;
    const struct buffer *probe = watches_gpus ? node_probe(node, &(struct error){0}) : NULL;
    watch_request_put(arguments,
                      &(struct watch_request){{probe ? probe->data : "", probe ? probe->size : 0}});
}

/* Starts the keeper, or after a new login finds it again. */
static void open_link(struct keeper_link *link)
{
    static const struct task_events events = {
        .output = on_news, .writable = on_writable, .ended = on_link_ended};
    AUTO(buffer) arguments = {0};
    if (link->login_count)
        wire_put_text(&arguments, link->keepers->record->id);
    else
        put_start(link, &arguments);
    link->task =
        task_start(link->host->node, link->login_count ? TASK_LINK_KEEPER : TASK_START_KEEPER,
                   &arguments, &events, link);
    task_expect_silence(link->task, true);
    tell_seen(link, ORDER_ATTACH);
    task_write(link->task, buffer_text(&link->orders), link->orders.size);
    link->login_count++;
    link->keepers->record->shares[link->place].node = link->host->node;
    link->keepers->record->shares[link->place].has_keeper = true;
}

/* Whether the other keepers know that there is no point in waiting for this one. */
static bool is_written_off(const struct keeper_link *link)
{
    const struct job_record *record = link->keepers->record;
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].ending >= KEPT_DISCONNECTED &&
            record->shares[i].blamed == link->place)
            return true;
    return record->shares[link->place].missed_by;
}

static void finish_link(struct keeper_link *link)
{
    struct keepers *keepers = link->keepers;
    struct job_share *share = &keepers->record->shares[link->place];
    link->is_finished = true;
    keepers->finished++;
    share->has_keeper = link->has_last_news && !share->is_gone;
    keepers->handle->job->launch->was_detached |= share->has_keeper;
    if (!link->has_last_news)
        order_end(keepers, KEPT_HOST_LOST, link->place);
}

static void tend_link(struct keeper_link *link)
{
    struct keepers *keepers = link->keepers;
    struct node *node = link->host->node;
    bool is_silent = node_silence(node) > SILENT_SECONDS;
    if (link->is_broken || ((is_silent || node_is_away(node)) && is_written_off(link)))
        node_give_up(node, is_silent);
    if (link->task)
        return;
    if (link->has_last_news || node->status >= NODE_FAILED ||
        (keepers->is_ending && !link->login_count)) {
        finish_link(link);
    } else if (node_is_usable(node) && (link->place == 0 || keepers->has_ports)) {
        open_link(link);
    }
}

static void tell_of_silence(struct keepers *keepers)
{
    AUTO(string_list) silent = {0};
    bool have_all_returned = true;
    for (const struct keeper_link *link = keepers->links; link < keepers->links + keepers->count;
         link++) {
        have_all_returned &= link->host->node->status < NODE_FAILED;
        if (!link->is_finished && node_silence(link->host->node) > SILENT_SECONDS)
            string_list_add(&silent, link->host->node->host->name);
    }
    if (silent.count && !keepers->silent_count) {
        AUTO_FREE char *names = hostlist_fold(&silent);
        console_note(VERBOSITY_NORMAL, "no word from %s; the job goes on, for up to %u s", names,
                     keepers->limits.controller_silence_seconds);
    } else if (!silent.count && keepers->silent_count && have_all_returned) {
        console_note(VERBOSITY_NORMAL, "all hosts answer again");
    }
    keepers->silent_count = silent.count;
}

static void tend(struct keepers *keepers)
{
    double now = clock_seconds();
    for (size_t i = 0; i < keepers->count; i++)
        if (!keepers->links[i].is_finished)
            tend_link(&keepers->links[i]);
    tell_of_silence(keepers);
    if (!keepers->silent_count && !output_queue_is_congested())
        keepers->starting_seconds += clock_counted_turn(now - keepers->last_turn);
    keepers->last_turn = now;
    job_show_progress(keepers->handle);
}

static struct keeper_limits limits_of(const struct cluster *cluster, const struct job *job)
{
    double timeout = cluster->names_timeout
                         ? fmax(cluster->timeout_seconds, PROTOCOL_AGENT_TIMEOUT_SECONDS)
                         : TIMEOUT_SECONDS;
    /* A step does not learn that its srun was killed, so there a silence may be a death. */
    double for_controller = cluster_has_logins(cluster) ? timeout : PROTOCOL_AGENT_TIMEOUT_SECONDS;
    double seconds = job->timeout_seconds;
    if (seconds > 0 && !job->launch->detaches)
        seconds += SNAPSHOT_SECONDS;
    return (struct keeper_limits){(uint32_t)fmin(for_controller, UINT32_MAX),
                                  (uint32_t)fmin(timeout, PEER_SILENCE_SECONDS),
                                  .job_ms = (uint64_t)ceil(fmin(seconds, UINT32_MAX) * 1e3)};
}

void keepers_start(struct job_handle *handle)
{
    const struct job *job = handle->job;
    struct fleet *fleet = job->nodes[0]->fleet;
    struct digest secret = {0};
    UNUSED ssize_t got = getrandom(&secret, sizeof(secret), 0);
    /* Each keeper starts a container of its own, which can outlive this command. */
    fleet_leave_containers(fleet);
    struct keepers *keepers = handle->keepers = xcalloc(1, sizeof(*keepers));
    *keepers = (struct keepers){.handle = handle,
                                .record = &job->launch->record,
                                .links = xcalloc(job->node_count, sizeof(*keepers->links)),
                                .count = job->node_count,
                                .limits = limits_of(handle->cluster, job),
                                .token = digest_to_text(&secret),
                                .last_turn = clock_seconds()};
    for (size_t i = 0; i < keepers->count; i++) {
        keepers->links[i] = (struct keeper_link){keepers, &handle->hosts[i], .place = (uint32_t)i};
        job_open_launcher_log(&handle->hosts[i]);
    }
    handle->start_launcher = start_launcher;
    fleet_hold_signals(fleet);
    fleet_set_away_timeout(
        fleet, fmax(keepers->limits.controller_silence_seconds, handle->cluster->timeout_seconds));
}

static bool may_detach(const struct keepers *keepers)
{
    const struct job_handle *handle = keepers->handle;
    return handle->job->launch->detaches && !keepers->has_ordered_detach &&
           handle->loaded_ranks == handle->outcome.rank_count && handle->first_failure == 0;
}

bool keepers_supervise(void *context)
{
    struct job_handle *handle = context;
    struct keepers *keepers = handle->keepers;
    const struct job *job = handle->job;
    double seconds = clock_seconds() - handle->began;
    bool have_ranks_started = handle->started_ranks == handle->outcome.rank_count;
    tend(keepers);
    if (handle->is_settled)
        return true;
    if (fleet_held_signal(job->nodes[0]->fleet) || keepers->is_ending ||
        keepers->finished == keepers->count) {
        job_settle(handle, JOB_CUT_SHORT);
    } else if (job->timeout_seconds > 0 && seconds > job->timeout_seconds &&
               handle->last_end == 0 && handle->first_failure == 0) {
        handle->outcome.seconds_allowed = floor(seconds);
        job_settle(handle, have_ranks_started ? JOB_TIMED_OUT : JOB_NEVER_STARTED);
    } else if (!have_ranks_started && keepers->starting_seconds > job_start_seconds(job)) {
        handle->outcome.seconds_allowed = job_start_seconds(job);
        job_settle(handle, JOB_NEVER_STARTED);
    } else if (may_detach(keepers)) {
        /* A keeper that loses us before it has this order ends the job on the others too. */
        for (size_t i = 0; i < keepers->count; i++)
            order(&keepers->links[i], ORDER_DETACH, 0, &(struct buffer){0});
        keepers->has_ordered_detach = true;
    }
    return handle->is_settled;
}

/* After a signal it waits only for hosts that answer, and hardly for a reader of the output. */
static bool are_finished(void *context)
{
    struct keepers *keepers = context;
    struct fleet *fleet = keepers->handle->job->nodes[0]->fleet;
    tend(keepers);
    if (fleet_held_signal(fleet) && keepers->signal_time == 0)
        keepers->signal_time = clock_seconds();
    double limit = output_queue_is_congested() ? UNREAD_LEAVING_SECONDS : LEAVING_SECONDS;
    if (keepers->signal_time > 0 && (keepers->finished + keepers->silent_count == keepers->count ||
                                     clock_seconds() - keepers->signal_time > limit))
        fleet_release_signals(fleet);
    return keepers->finished == keepers->count;
}

void keepers_finish(struct job_handle *handle)
{
    struct keepers *keepers = handle->keepers;
    struct fleet *fleet = handle->job->nodes[0]->fleet;
    enum job_ending ending = handle->outcome.ending;
    if (ending != JOB_EXITED)
        order_end(keepers,
                  ending == JOB_TIMED_OUT       ? KEPT_TIMED_OUT
                  : ending == JOB_NEVER_STARTED ? KEPT_NEVER_STARTED
                                                : KEPT_INTERRUPTED,
                  NO_HOST);
    fleet_wait(fleet, are_finished, keepers);
    fleet_release_signals(fleet);
    job_record_fill_outcome(keepers->record, &handle->outcome);
    for (size_t i = 0; i < keepers->count; i++) {
        if (handle->outcome.daemon_host == keepers->record->hosts.items[i])
            buffer_append_text(&handle->outcome.daemon_words, buffer_text(&handle->hosts[i].words));
        buffer_release(&keepers->links[i].orders);
        frame_splitter_release(&keepers->links[i].news);
    }
    free(keepers->links);
    free(TAKE(handle->keepers));
}
