#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "common/clock.h"
#include "config/hostlist.h"
#include "fleet/gathering.h"
#include "private.h"
#include "transport/slurm.h"

enum {
    TICK_MS = 50,
};

static void leave_hosts(struct fleet *fleet, int signal, bool is_repeat)
{
    fleet->signal = fleet->signal ? fleet->signal : signal;
    fleet->away_timeout_seconds = 0;
    FOR_EACH_NODE (node, fleet) {
        if (node->status < NODE_FAILED && (node->link->state != LINK_CLOSED || node->link->is_away))
            node->status = NODE_FAILED;
        /* The agents clean up without us too, so an impatient user need not wait. */
        if (is_repeat)
            node_disconnect(node);
        else
            node_leave(node);
    }
}

static void interrupt(struct fleet *fleet, int signal)
{
    bool is_repeat = fleet->signal || fleet->held_signal;
    if (!is_repeat && signal != SIGPIPE)
        console_note(VERBOSITY_NORMAL, "interrupted: %s", fleet->interruption);
    if (fleet->holds_signals && !is_repeat)
        fleet->held_signal = signal;
    else
        leave_hosts(fleet, fleet->held_signal ? fleet->held_signal : signal, is_repeat);
}

void fleet_describe_interruption(struct fleet *fleet, const char *text)
{
    fleet->interruption = text;
}

void fleet_hold_signals(struct fleet *fleet)
{
    fleet->holds_signals = true;
}

int fleet_held_signal(const struct fleet *fleet)
{
    return fleet->held_signal;
}

void fleet_release_signals(struct fleet *fleet)
{
    fleet->holds_signals = false;
    if (fleet->held_signal && !fleet->signal)
        leave_hosts(fleet, fleet->held_signal, false);
}

void fleet_set_away_timeout(struct fleet *fleet, double seconds)
{
    fleet->away_timeout_seconds = fleet->signal ? 0 : seconds;
}

static void on_signal(uv_signal_t *handle, int signal)
{
    interrupt(handle->data, signal);
}

static void on_tick(uv_timer_t *timer)
{
    struct fleet *fleet = timer->data;
    if (output_queue_stdout_error() == EPIPE && !fleet->signal && !fleet->held_signal)
        interrupt(fleet, SIGPIPE);
    double now = clock_seconds();
    bool is_beat = now - fleet->last_beat >= fleet->beat_seconds;
    if (is_beat)
        fleet->last_beat = now - fleet->last_beat < 2 * fleet->beat_seconds
                               ? fleet->last_beat + fleet->beat_seconds
                               : now;
    FOR_EACH_NODE (node, fleet) {
        if (is_beat)
            node_beat(node);
        tasks_resume(node);
    }
}

static void watch_signals(struct fleet *fleet)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        uv_signal_init(&fleet->loop, &fleet->signals[i]);
        fleet->signals[i].data = fleet;
        sigaction(numbers[i], NULL, &inherited);
        bool under_nohup = numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN;
        if (!under_nohup)
            uv_signal_start(&fleet->signals[i], on_signal, numbers[i]);
    }
}

static int choose_marker(struct fleet *fleet, struct error *error)
{
    struct digest random;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        return error_errno(error, "cannot get random bytes");
    memcpy(fleet->marker, digest_to_text(&random).hex, sizeof(fleet->marker) - 1);
    return 0;
}

static void notify(const char *line)
{
    console_note(VERBOSITY_NORMAL, "%s", line);
}

static void log_detail(const char *host_name, const char *message)
{
    console_note(VERBOSITY_VERBOSE, "%s: %s", host_name, message);
}

static struct transport *create_transport(struct fleet *fleet, const struct fleet_options *options,
                                          struct error *error)
{
    struct transport_options common = {&fleet->loop, options->timeout_seconds, log_detail};
    if (options->transport == TRANSPORT_SLURM)
        return slurm_transport_create(&common, hostlist_expand);
    struct ssh_options ssh = options->ssh;
    ssh.notify = notify;
    return ssh_transport_create(&common, &ssh, error);
}

struct fleet *fleet_create(const struct fleet_options *options, struct error *error)
{
    struct fleet *fleet = xcalloc(1, sizeof(*fleet));
    int failure = uv_loop_init(&fleet->loop);
    if (failure) {
        error_format(error, "cannot start the event loop: %s", uv_strerror(failure));
        free(fleet);
        return NULL;
    }
    fleet->findings = options->findings;
    fleet->interruption = "ending what was started on the hosts";
    fleet->always_send_agent = options->always_send_agent;
    fleet->dry_run = options->dry_run;
    fleet->timeout_seconds = options->timeout_seconds;
    /* Under Slurm only its silence tells an agent that the controller was killed. */
    fleet->agent_timeout_seconds =
        options->transport == TRANSPORT_SLURM ? 0 : options->timeout_seconds;
    double tenth = fleet->timeout_seconds / 10;
    fleet->beat_seconds = tenth > 1 ? 1 : tenth < TICK_MS / 1e3 ? TICK_MS / 1e3 : tenth;
    fleet->last_beat = clock_seconds();
    uv_timer_init(&fleet->loop, &fleet->ticker);
    fleet->ticker.data = fleet;
    uv_timer_start(&fleet->ticker, on_tick, TICK_MS, TICK_MS);
    watch_signals(fleet);
    if (choose_marker(fleet, error) == 0 && programs_load(fleet, options->agent_path, error) == 0)
        fleet->transport = create_transport(fleet, options, error);
    if (fleet->transport)
        return fleet;
    fleet_destroy(fleet);
    return NULL;
}

void fleet_disconnect(struct fleet *fleet)
{
    fleet->away_timeout_seconds = 0;
    FOR_EACH_NODE (node, fleet)
        node_leave(node);
    fleet_wait_for_count(fleet, &fleet->open_links, fleet->node_count);
    /* Nothing is left to clean up, so a signal may end us even while a full pipe holds us. */
    for (size_t i = 0; i < COUNT_OF(fleet->signals); i++)
        uv_signal_stop(&fleet->signals[i]);
}

static void node_destroy(struct node *node)
{
    buffer_release(&node->link->greeting);
    buffer_release(&node->link->complaints);
    frame_splitter_release(&node->link->inbox);
    frame_splitter_release(&node->link->container_inbox);
    buffer_release(&node->link->container_arguments);
    facts_release(&node->link->facts);
    string_list_release(&node->changes);
    free(node->link);
    free(node->home);
    free(node->prefix);
    free(node->host_key);
    free(node);
}

void fleet_destroy(struct fleet *fleet)
{
    if (!fleet)
        return;
    fleet_disconnect(fleet);
    transport_destroy(fleet->transport);
    uv_close((uv_handle_t *)&fleet->ticker, NULL);
    for (size_t i = 0; i < COUNT_OF(fleet->signals); i++)
        uv_close((uv_handle_t *)&fleet->signals[i], NULL);
    uv_run(&fleet->loop, UV_RUN_DEFAULT);
    uv_loop_close(&fleet->loop);
    for (size_t i = 0; i < fleet->node_count; i++)
        node_destroy(fleet->nodes[i]);
    free(fleet->nodes);
    programs_release(fleet);
    free(fleet);
}

struct node *fleet_add(struct fleet *fleet, const struct host *host, const char *prefix,
                       bool has_cluster_key)
{
    struct node *node = xcalloc(1, sizeof(*node));
    *node = (struct node){.host = host,
                          .fleet = fleet,
                          .index = fleet->node_count,
                          .prefix_setting = prefix,
                          .link = xcalloc(1, sizeof(*node->link))};
    node->link->has_cluster_key = has_cluster_key;
    *APPEND(fleet->nodes, fleet->node_count) = node;
    node->facts = &node->link->facts;
    return node;
}

struct facts *gathered_facts(struct node *node)
{
    return &node->link->facts;
}

size_t fleet_size(const struct fleet *fleet)
{
    return fleet->node_count;
}

struct node *fleet_node(const struct fleet *fleet, size_t index)
{
    return fleet->nodes[index];
}

struct node *fleet_next(const struct fleet *fleet, size_t index, bool must_be_usable)
{
    for (; index < fleet->node_count; index++)
        if (!must_be_usable || node_is_usable(fleet->nodes[index]))
            return fleet->nodes[index];
    return NULL;
}

size_t fleet_usable_count(const struct fleet *fleet)
{
    size_t count = 0;
    FOR_EACH_USABLE (node, fleet)
        count++;
    return count;
}

void fleet_connect(struct fleet *fleet, void (*ready)(struct node *, void *), void *context)
{
    fleet->ready = ready;
    fleet->ready_context = context;
    uv_update_time(&fleet->loop);
    FOR_EACH_NODE (node, fleet)
        node_connect(node);
    if (!ready)
        fleet_wait_for_count(fleet, &fleet->connecting, fleet->node_count);
}

size_t fleet_connecting_count(const struct fleet *fleet)
{
    return fleet->connecting;
}

void fleet_wait(struct fleet *fleet, bool (*done)(void *context), void *context)
{
    while (!done(context))
        uv_run(&fleet->loop, UV_RUN_ONCE);
}

void fleet_wait_for_count(struct fleet *fleet, const size_t *left, size_t total)
{
    while (*left) {
        console_phase_update("%zu of %zu hosts", total - *left, total);
        uv_run(&fleet->loop, UV_RUN_ONCE);
    }
}

struct offloaded {
    uv_work_t request;
    void (*work)(void *);
    void (*done)(void *);
    void *context;
};

static void run_offloaded(uv_work_t *request)
{
    struct offloaded *offloaded = request->data;
    offloaded->work(offloaded->context);
}

static void finish_offloaded(uv_work_t *request, UNUSED int status)
{
    struct offloaded *offloaded = request->data;
    offloaded->done(offloaded->context);
    free(offloaded);
}

void fleet_offload(struct fleet *fleet, void (*work)(void *), void (*done)(void *), void *context)
{
    struct offloaded *offloaded = xcalloc(1, sizeof(*offloaded));
    *offloaded = (struct offloaded){.work = work, .done = done, .context = context};
    offloaded->request.data = offloaded;
    uv_queue_work(&fleet->loop, &offloaded->request, run_offloaded, finish_offloaded);
}

int fleet_signal(const struct fleet *fleet)
{
    return fleet->signal;
}

void fleet_fail_unfit(struct fleet *fleet)
{
    FOR_EACH_NODE (node, fleet)
        if (node->is_unfit && node->status < NODE_FAILED)
            node->status = NODE_FAILED;
}
