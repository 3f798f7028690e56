/*
 * Who sends a tree to whom.
 *
 * Hosts form a chain in the order in which they join, and the controller feeds the first. A host
 * that lags goes to the end. One that is slow there too, or cannot be reached, is moved aside: it
 * feeds nobody, and fetches from the chain's last. One that reaches no peer is fed straight.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RELAY_CONTROLLER SIZE_MAX

struct relay;

/* Members are numbered from 0 to below `capacity`. Times are seconds. */
struct relay *relay_create(size_t capacity);
void relay_destroy(struct relay *relay);

enum relay_role {
    RELAY_IN_CHAIN,
    RELAY_ASIDE,
    RELAY_STRAIGHT,
};

/* After relay_progress has given its starting point. */
void relay_join(struct relay *relay, size_t index, enum relay_role role, double now);
void relay_progress(struct relay *relay, size_t index, uint64_t left, uint64_t position);
void relay_leave(struct relay *relay, size_t index, double now);

/* The member could not fetch from its upstream. */
void relay_stalled(struct relay *relay, size_t index, double now);
void relay_send_straight(struct relay *relay, size_t index, double now);

/* Call a few times a second: it compares the rates, and may change routes. */
void relay_review(struct relay *relay, double now);

size_t relay_upstream(const struct relay *relay, size_t index);
enum relay_role relay_role(const struct relay *relay, size_t index);

struct relay_verdict {
    bool sends_slowly; /* else it receives slowly */
    double rate;       /* bytes a second */
    double usual_rate;
};

/* True for a member that was slow with two different partners. */
bool relay_was_slow(const struct relay *relay, size_t index, struct relay_verdict *verdict);
