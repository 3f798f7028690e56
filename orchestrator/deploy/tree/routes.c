#include <stdlib.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "delivery.h"

enum {
    /* Over all hosts. Less goes out faster than a chain can be set up. */
    WORTH_RELAYING = 4 << 20,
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

void routes_join(struct delivery *delivery, enum relay_role role)
{
    if (delivery->has_joined)
        return;
    delivery->has_joined = true;
    relay_join(delivery->transfer->relay, delivery->index, role, clock_seconds());
    routes_apply(delivery->transfer);
}

void routes_offer(struct delivery *delivery)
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

void routes_close(struct delivery *delivery)
{
    feed_stop(delivery->feed);
    delivery->feed = NULL;
    delivery->transfer->fed_straight -=
        delivery->has_route && delivery->upstream == RELAY_CONTROLLER;
    delivery->has_route = false;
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
    if (peer)
        sync_peer_put(&payload, &(struct sync_peer){peer->address, peer->port});
    transfer->fed_straight += !peer;
    command(delivery, peer ? SYNC_FETCH : SYNC_STRAIGHT, &payload);
    console_note(VERBOSITY_VERBOSE, "%s: gets %s from %s", delivery->node->host->name,
                 transfer->feeding.source->description,
                 peer ? peer->node->host->name : "the controller");
}

void routes_apply(struct transfer *transfer)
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

void routes_take_stall(struct delivery *delivery, struct sync_stall stall)
{
    struct transfer *transfer = delivery->transfer;
    AUTO_FREE char *cause = untrusted_to_line(stall.cause, 300);
    console_note(VERBOSITY_VERBOSE, "%s: %s", delivery->node->host->name, cause);
    routes_close(delivery);
    if (!stall.is_wrong_hash) {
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

void routes_report(const struct transfer *transfer)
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
