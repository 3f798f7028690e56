/* Brings every host to one version of a tree, and says who feeds it: a peer or the controller. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/sync.h"
#include "common/text.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "feed.h"
#include "plan/relay.h"
#include "server.h"
#include "tree.h"

struct transfer {
    struct operation *operation;
    bool *lacking; /* by node; if it is given, the hosts are only asked */
    struct feeding feeding;
    struct file_server server;
    bool server_has_failed; /* a firewall, most likely, so no other host waits for it */
    struct relay *relay;
    unsigned char key[SYNC_KEY_SIZE];
    struct buffer manifest_frame;
    struct delivery *deliveries;
    size_t count;
    size_t running;
    size_t incomplete;
    size_t fed_straight;
    double began;
    double last_reviewed;
};

struct delivery {
    struct transfer *transfer;
    size_t index;
    struct node *node;
    struct task *task;
    struct frame_splitter messages;
    size_t manifest_left;
    uint64_t bytes_wanted; /* 0 until it says */
    uint64_t bytes_left;
    bool is_complete;

    const char *address;
    uint32_t port;
    bool has_joined;
    bool has_route;
    uint32_t route;
    size_t upstream;
    bool uses_server; /* the controller's, in place of a feed */
    struct feed *feed;
    unsigned wrong_hashes;
    char *peer_trouble; /* why it last could not fetch */
};

enum {
    /* Over all hosts. Less goes out faster than a chain can be set up. */
    WORTH_RELAYING = 4 << 20,
    /* To one host. For less, a firewall on the controller would cost more than ssh does. */
    WORTH_SERVING = 16 << 20,
    /* Bounds memory; more at once would not be faster. */
    MAX_FED_STRAIGHT = 64,
    MAX_WRONG_HASHES = 3,
};

static void command(struct delivery *delivery, enum sync_message type, struct buffer *payload)
{
    AUTO(buffer) frame = {0};
    frame_put(&frame, (uint8_t)type, delivery->route, payload->data, payload->size);
    task_write(delivery->task, frame.data, frame.size);
    buffer_release(payload);
}

static void routes_apply(struct transfer *transfer);

static void routes_join(struct delivery *delivery, enum relay_role role)
{
    if (delivery->has_joined)
        return;
    delivery->has_joined = true;
    relay_join(delivery->transfer->relay, delivery->index, role, clock_seconds());
    routes_apply(delivery->transfer);
}

/* The host has said what it lacks: it starts serving, or is just sent the little that it needs. */
static void routes_offer(struct delivery *delivery)
{
    struct transfer *transfer = delivery->transfer;
    if (transfer->count < 2 || !delivery->address ||
        delivery->bytes_wanted < WORTH_RELAYING / transfer->count) {
        routes_join(delivery, RELAY_STRAIGHT);
        return;
    }
    struct buffer payload = {0};
    buffer_append(&payload, transfer->key, sizeof(transfer->key));
    wire_put_text(&payload, delivery->address);
    command(delivery, SYNC_SERVE, &payload);
}

static void routes_close(struct delivery *delivery)
{
    feed_stop(delivery->feed);
    delivery->feed = NULL;
    delivery->transfer->fed_straight -=
        delivery->has_route && delivery->upstream == RELAY_CONTROLLER;
    delivery->has_route = delivery->uses_server = false;
}

static bool may_use_server(const struct delivery *delivery)
{
    struct transfer *transfer = delivery->transfer;
    return delivery->address && delivery->bytes_left >= WORTH_SERVING && !delivery->wrong_hashes &&
           !delivery->peer_trouble && !transfer->server_has_failed &&
           file_server_offer(&transfer->server, delivery->node, transfer->feeding.source,
                             transfer->key);
}

static void open_route(struct delivery *delivery, size_t upstream)
{
    struct transfer *transfer = delivery->transfer;
    const struct delivery *peer =
        upstream == RELAY_CONTROLLER ? NULL : &transfer->deliveries[upstream];
    struct buffer payload = {0};
    delivery->has_route = true;
    delivery->upstream = upstream;
    delivery->route++;
    delivery->uses_server = !peer && may_use_server(delivery);
    bool fetches = peer || delivery->uses_server;
    if (fetches) {
        buffer_append(&payload, transfer->key, sizeof(transfer->key));
        sync_peer_put(&payload, peer ? &(struct sync_peer){peer->address, peer->port}
                                     : &transfer->server.peer);
    }
    transfer->fed_straight += !peer;
    command(delivery, fetches ? SYNC_FETCH : SYNC_STRAIGHT, &payload);
    console_note(VERBOSITY_VERBOSE, "%s: gets %s from %s", delivery->node->host->name,
                 transfer->feeding.source->description,
                 peer      ? peer->node->host->name
                 : fetches ? "the controller, over TLS"
                           : "the controller");
}

/* Tells each host whose upstream has changed. */
static void routes_apply(struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->count; i++) {
        struct delivery *delivery = &transfer->deliveries[i];
        if (!delivery->task || !delivery->has_joined || !delivery->bytes_left ||
            !node_is_usable(delivery->node))
            continue;
        size_t upstream = relay_upstream(transfer->relay, i);
        if (delivery->has_route && delivery->upstream == upstream)
            continue;
        routes_close(delivery);
        bool may_start = upstream != RELAY_CONTROLLER ||
                         transfer->fed_straight < MAX_FED_STRAIGHT ||
                         relay_role(transfer->relay, i) == RELAY_IN_CHAIN;
        if (may_start)
            open_route(delivery, upstream);
        /* Only a host that the controller is feeding has no one else to be waiting for. */
        task_expect_silence(delivery->task, !may_start || upstream != RELAY_CONTROLLER);
    }
}

static void routes_take_stall(struct delivery *delivery, struct sync_stall stall)
{
    struct transfer *transfer = delivery->transfer;
    AUTO_FREE char *cause = untrusted_to_line(stall.cause, 300);
    console_note(VERBOSITY_VERBOSE, "%s: %s", delivery->node->host->name, cause);
    bool used_server = delivery->uses_server;
    routes_close(delivery);
    if (used_server) {
        /* A feed also finds out whether the source has changed. */
        transfer->server_has_failed = true;
    } else if (!stall.is_wrong_hash) {
        free(delivery->peer_trouble);
        delivery->peer_trouble = xstrdup(cause);
        relay_stalled(transfer->relay, delivery->index, clock_seconds());
    } else if (++delivery->wrong_hashes == MAX_WRONG_HASHES) {
        node_fail(delivery->node, FINDING_SETUP_FAILED,
                  "check its memory and disk, and deploy with --verify",
                  "cannot install %s: %s %d times", transfer->feeding.source->description, cause,
                  MAX_WRONG_HASHES);
        task_stop(delivery->task);
    } else if (delivery->wrong_hashes > 1) {
        /* Once may be the start that an interrupted transfer left; twice, the peer is suspect. */
        relay_send_straight(transfer->relay, delivery->index, clock_seconds());
    }
    routes_apply(transfer);
}

/* Names the hosts that the relay had to go round. */
static void routes_report(const struct transfer *transfer)
{
    struct findings *findings = transfer->operation->findings;
    for (size_t i = 0; i < transfer->count; i++) {
        const struct delivery *delivery = &transfer->deliveries[i];
        const char *name = delivery->node->host->name;
        struct relay_verdict verdict;
        if (!delivery->is_complete)
            continue;
        if (relay_was_slow(transfer->relay, i, &verdict))
            findings_add(
                findings, SEVERITY_WARNING, FINDING_TRANSFER_SLOW, name,
                "look at its link and its disk",
                "it %s files at %s/s where others managed %s/s, so the relay went round it",
                verdict.sends_slowly ? "passed on" : "took",
                size_to_text((uint64_t)verdict.rate).text,
                size_to_text((uint64_t)verdict.usual_rate).text);
        else if (delivery->peer_trouble && delivery->upstream == RELAY_CONTROLLER &&
                 relay_role(transfer->relay, i) != RELAY_IN_CHAIN)
            findings_add(
                findings, SEVERITY_NOTE, FINDING_TRANSFER_STRAIGHT, name, "",
                "it could not fetch from other hosts (%s), so the controller sent its files",
                delivery->peer_trouble);
    }
}

enum {
    MANIFEST_PIECE = 4 * PROTOCOL_CHUNK,
    BAR_WIDTH = 12,
    MAX_NOTICES = 100,
};

static const double review_seconds = 0.1;

static void on_writable(void *context)
{
    struct delivery *delivery = context;
    const struct buffer *manifest = &delivery->transfer->manifest_frame;
    while (delivery->manifest_left && task_has_room(delivery->task)) {
        size_t size =
            delivery->manifest_left < MANIFEST_PIECE ? delivery->manifest_left : MANIFEST_PIECE;
        task_write(delivery->task, manifest->data + manifest->size - delivery->manifest_left, size);
        delivery->manifest_left -= size;
    }
    if (delivery->feed)
        feed_advance(delivery->feed);
}

static void take_progress(struct delivery *delivery, struct sync_progress progress)
{
    uint64_t left = progress.left;
    bool is_first_word = delivery->bytes_wanted == 0;
    if (delivery->uses_server && left < delivery->bytes_left)
        delivery->transfer->feeding.bytes_sent += delivery->bytes_left - left;
    delivery->bytes_left = left;
    delivery->bytes_wanted = left > delivery->bytes_wanted ? left : delivery->bytes_wanted;
    relay_progress(delivery->transfer->relay, delivery->index, left, progress.position);
    if (left && is_first_word)
        routes_offer(delivery);
    if (left == 0) {
        routes_close(delivery);
        task_expect_silence(delivery->task, false);
        routes_apply(delivery->transfer);
    }
}

/* Hosts that are done go on serving, until the last is. */
static void count_one_done(struct transfer *transfer)
{
    if (--transfer->incomplete)
        return;
    for (size_t i = 0; i < transfer->count; i++) {
        if (transfer->deliveries[i].task) {
            task_expect_silence(transfer->deliveries[i].task, false);
            task_end_input(transfer->deliveries[i].task);
        }
    }
}

void tree_take_changes(const struct operation *operation, struct node *node,
                       struct wire_reader output)
{
    AUTO(buffer) changes = {0};
    for (size_t notices = 0; wire_more(&output) && notices < MAX_NOTICES;) {
        struct change change = change_get(&output);
        if (change.action != NOTICE_FILE_KEPT && change.action != NOTICE_IN_USE) {
            change_put(&changes, &change);
            continue;
        }
        AUTO_FREE char *line = untrusted_to_line(change.what, 1000);
        notices++;
        if (change.action == NOTICE_FILE_KEPT)
            findings_add(operation->findings, SEVERITY_WARNING, FINDING_FILE_KEPT, node->host->name,
                         "take what you need from there, and remove the rest", "%s", line);
        else
            findings_add(operation->findings, SEVERITY_NOTE, FINDING_FILES_IN_USE, node->host->name,
                         "deploy again when it has ended, to free the room", "%s", line);
    }
    node_take_changes(node, wire_read(&changes));
}

static bool is_artifact(const struct source *source)
{
    return text_starts_with(source->link, "artifacts/");
}

static void take_changes(const struct delivery *delivery, struct wire_reader payload)
{
    struct node *node = delivery->node;
    size_t before = node->changes.count;
    tree_take_changes(delivery->transfer->operation, node, payload);
    if (is_artifact(delivery->transfer->feeding.source))
        node->artifact_changes += node->changes.count - before;
}

static int take_message(struct delivery *delivery, const struct frame *frame)
{
    struct transfer *transfer = delivery->transfer;
    struct wire_reader payload = {frame->payload, frame->size, false};
    bool is_this_route = delivery->has_route && frame->id == delivery->route;
    if (frame->type == SYNC_ASK_MANIFEST) {
        delivery->manifest_left = transfer->manifest_frame.size;
    } else if (frame->type == SYNC_PROGRESS) {
        take_progress(delivery, sync_progress_get(&payload));
    } else if (frame->type == SYNC_SERVING && delivery->address) {
        delivery->port = wire_get_u32(&payload);
        routes_join(delivery, delivery->port ? RELAY_IN_CHAIN : RELAY_ASIDE);
    } else if (frame->type == SYNC_WANTS && is_this_route && !delivery->feed) {
        delivery->feed = feed_start(&transfer->feeding, delivery->task, frame);
        return delivery->feed ? 0 : -1;
    } else if (frame->type == SYNC_STALLED && is_this_route) {
        routes_take_stall(delivery, sync_stall_get(&payload));
    } else if (frame->type == SYNC_CHANGES && !delivery->is_complete) {
        while (transfer->lacking && wire_more(&payload))
            transfer->lacking[delivery->node->index] |= change_get(&payload).action == CHANGE_ADD;
        if (!transfer->lacking)
            take_changes(delivery, payload);
        delivery->is_complete = true;
        task_expect_silence(delivery->task, true);
        count_one_done(transfer);
    }
    return 0;
}

static void on_output(void *context, const char *data, size_t size)
{
    struct delivery *delivery = context;
    size_t limit =
        delivery->transfer->feeding.source->manifest.count * SYNC_WANT_SIZE + SYNC_MAX_CHANGES_SIZE;
    struct frame frame;
    int found = 0;
    if (delivery->node->status >= NODE_FAILED)
        return;
    frame_splitter_feed(&delivery->messages, data, size);
    while (found >= 0 && (found = frame_splitter_next(&delivery->messages, limit, &frame)) > 0)
        found = take_message(delivery, &frame);
    if (found < 0) {
        node_fail(delivery->node, FINDING_AGENT_FAILED, "",
                  "the agent asked for files that do not exist");
        task_stop(delivery->task);
    }
    on_writable(delivery);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct delivery *delivery = context;
    struct transfer *transfer = delivery->transfer;
    AUTO_FREE char *doing = xformat("install %s", transfer->feeding.source->description);
    if (!delivery->is_complete && delivery->node->status < NODE_FAILED)
        task_blame(delivery->node, doing, status, cause);
    routes_close(delivery);
    delivery->task = NULL;
    transfer->running--;
    if (!delivery->is_complete)
        count_one_done(transfer);
    if (delivery->has_joined && transfer->incomplete) {
        relay_leave(transfer->relay, delivery->index, clock_seconds());
        routes_apply(transfer);
    }
}

static void abandon(struct transfer *transfer)
{
    const struct source *source = transfer->feeding.source;
    for (size_t i = 0; i < transfer->count; i++) {
        struct delivery *delivery = &transfer->deliveries[i];
        if (!delivery->task || delivery->is_complete || !node_is_usable(delivery->node))
            continue;
        node_fail(delivery->node, FINDING_SETUP_FAILED, "deploy again once it has stopped changing",
                  "%s/%s changed on the controller while it was being sent", source->folder,
                  transfer->feeding.changed->path);
        task_stop(delivery->task);
    }
}

/* Of the mean host, since all receive at once. */
static void show_progress(const struct transfer *transfer, double now)
{
    const char *what = transfer->feeding.source->description;
    double wanted = 0;
    double arrived = 0;
    size_t hosts = 0;
    for (size_t i = 0; i < transfer->count; i++) {
        const struct delivery *delivery = &transfer->deliveries[i];
        if (delivery->bytes_wanted && node_is_usable(delivery->node)) {
            wanted += (double)delivery->bytes_wanted;
            arrived += (double)(delivery->bytes_wanted - delivery->bytes_left);
            hosts++;
        }
    }
    if (hosts == 0 || arrived == 0 || arrived == wanted) {
        console_phase_update("%s: %s", what, arrived > 0 ? "switching in" : "comparing");
        return;
    }
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '-', BAR_WIDTH);
    memset(bar, '#', (size_t)(BAR_WIDTH * arrived / wanted));
    double rate = arrived / (now - transfer->began);
    console_phase_update(
        "[%s] %s of %s, %s/s, %.0f s left: %s", bar, size_to_text((uint64_t)arrived / hosts).text,
        size_to_text((uint64_t)wanted / hosts).text, size_to_text((uint64_t)rate / hosts).text,
        (wanted - arrived) / rate, what);
}

static bool is_finished(void *context)
{
    struct transfer *transfer = context;
    double now = clock_seconds();
    if (now - transfer->last_reviewed >= review_seconds) {
        transfer->last_reviewed = now;
        if (transfer->feeding.changed)
            abandon(transfer);
        relay_review(transfer->relay, now);
        routes_apply(transfer);
        show_progress(transfer, now);
    }
    return transfer->running == 0 && transfer->feeding.reads == 0;
}

static void start_deliveries(struct transfer *transfer, bool (*is_for)(const struct node *, void *),
                             void *context)
{
    static const struct task_events events = {
        .output = on_output, .writable = on_writable, .ended = on_ended};
    const struct operation *operation = transfer->operation;
    const struct source *source = transfer->feeding.source;
    /* Without a key there is no relay, and every host is fed straight. */
    bool has_key = getrandom(transfer->key, sizeof(transfer->key), 0) == sizeof(transfer->key);
    AUTO(buffer) arguments = {0};
    sync_request_put(&arguments,
                     &(struct sync_request){source->description, source->store_name, source->digest,
                                            operation->verify, transfer->lacking});
    FOR_EACH_USABLE (node, operation->fleet) {
        if (is_for && !is_for(node, context))
            continue;
        struct delivery *delivery = &transfer->deliveries[transfer->count];
        *delivery =
            (struct delivery){.transfer = transfer, .index = transfer->count++, .node = node};
        if (has_key)
            delivery->address = node->plan->address;
        delivery->task = task_start(node, TASK_SYNC_TREE, &arguments, &events, delivery);
    }
    transfer->running = transfer->incomplete = transfer->count;
}

static uint64_t run_transfer(struct operation *operation, const struct source *source,
                             bool (*is_for)(const struct node *node, void *context), void *context,
                             bool *lacking)
{
    size_t size = fleet_size(operation->fleet);
    struct transfer transfer = {.operation = operation,
                                .lacking = lacking,
                                .feeding = {.source = source, .fleet = operation->fleet},
                                .relay = relay_create(size),
                                .deliveries = xcalloc(size, sizeof(*transfer.deliveries)),
                                .began = clock_seconds()};
    AUTO(buffer) encoded = {0};
    manifest_encode(&source->manifest, false, &encoded);
    frame_put(&transfer.manifest_frame, SYNC_MANIFEST, 0, encoded.data, encoded.size);

    start_deliveries(&transfer, is_for, context);
    fleet_wait(operation->fleet, is_finished, &transfer);
    file_server_stop(&transfer.server);
    routes_report(&transfer);

    for (size_t i = 0; i < transfer.count; i++) {
        if (transfer.deliveries[i].is_complete && !lacking && is_artifact(source))
            state_put_artifact(operation->state, transfer.deliveries[i].node->host->name,
                               source->store_name, digest_to_text(&source->digest).hex);
        frame_splitter_release(&transfer.deliveries[i].messages);
        free(transfer.deliveries[i].peer_trouble);
    }
    free(transfer.deliveries);
    relay_destroy(transfer.relay);
    buffer_release(&transfer.manifest_frame);
    explicit_bzero(transfer.key, sizeof(transfer.key));
    return transfer.feeding.bytes_sent;
}

uint64_t source_distribute(struct operation *operation, const struct source *source,
                           bool (*is_for)(const struct node *node, void *context), void *context)
{
    return run_transfer(operation, source, is_for, context, NULL);
}

bool *source_find_lacking(struct operation *operation, const struct source *source,
                          bool (*is_for)(const struct node *node, void *context), void *context)
{
    bool *lacking = xcalloc(fleet_size(operation->fleet), sizeof(*lacking));
    run_transfer(operation, source, is_for, context, lacking);
    return lacking;
}
