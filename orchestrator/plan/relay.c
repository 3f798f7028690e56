#include "plan/relay.h"

#include <stdlib.h>

#include "common/memory.h"

#define NOBODY (SIZE_MAX - 1)
#define MAX_RETURNS 3

/* A rate is measured over this long. */
static const double window_seconds = 1;
/* Below this share of the usual rate, with data waiting upstream, a host holds the chain back. */
static const double lagging_share = 0.7;
static const double slow_share = 0.6;
/* Less than this much waiting, in seconds at the usual rate, may be only the reports' delay. */
static const double waiting_seconds = 0.5;
static const double stuck_seconds = 10;
/* Trying another first host costs a little, which a short transfer would not win back. */
static const double worth_trying_seconds = 3;

struct member {
    bool is_present;
    enum relay_role role;
    size_t upstream;
    uint64_t left;
    uint64_t position;

    double window_began;
    uint64_t left_at_window;
    double rate; /* in the last window */
    double idle_seconds;

    unsigned stalls;
    size_t stalled_on;
    bool has_lagged;
    unsigned returns; /* to the chain, from aside */
    bool lost_child;  /* one was moved for lagging behind this member */
    size_t displaced; /* the upstream that was moved aside because this member lagged */

    bool is_suspect;
    bool is_confirmed;
    struct relay_verdict verdict;
};

struct relay {
    struct member *members;
    size_t *order;
    size_t count;
    double usual_rate; /* the best at which the controller has fed the chain */
    bool controller_lost_child;
    bool has_tried_another_first;
};

struct relay *relay_create(size_t capacity)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));
    relay->members = xcalloc(capacity, sizeof(*relay->members));
    relay->order = xcalloc(capacity, sizeof(*relay->order));
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    free(relay->members);
    free(relay->order);
    free(relay);
}

static void begin_window(struct member *member, double now)
{
    member->window_began = now;
    member->left_at_window = member->left;
}

static void set_upstream(struct member *member, size_t upstream, double now)
{
    if (member->upstream == upstream)
        return;
    member->upstream = upstream;
    member->idle_seconds = 0;
    begin_window(member, now);
}

static size_t route(struct relay *relay, double now)
{
    size_t last = RELAY_CONTROLLER;
    for (size_t i = 0; i < relay->count; i++) {
        struct member *member = &relay->members[relay->order[i]];
        if (member->is_present && member->role == RELAY_IN_CHAIN) {
            set_upstream(member, last, now);
            last = relay->order[i];
        }
    }
    for (size_t i = 0; i < relay->count; i++) {
        struct member *member = &relay->members[relay->order[i]];
        if (member->role != RELAY_IN_CHAIN)
            set_upstream(member, member->role == RELAY_ASIDE ? last : RELAY_CONTROLLER, now);
    }
    return last;
}

void relay_join(struct relay *relay, size_t index, enum relay_role role, double now)
{
    struct member *member = &relay->members[index];
    member->is_present = true;
    member->role = role;
    member->upstream = member->stalled_on = member->displaced = NOBODY;
    relay->order[relay->count++] = index;
    route(relay, now);
}

void relay_progress(struct relay *relay, size_t index, uint64_t left, uint64_t position)
{
    relay->members[index].left = left;
    relay->members[index].position = position;
}

void relay_leave(struct relay *relay, size_t index, double now)
{
    relay->members[index].is_present = false;
    /* Those who could not fetch from it were not at fault. */
    for (size_t i = 0; i < relay->count; i++) {
        struct member *member = &relay->members[relay->order[i]];
        if (member->stalled_on == index && member->stalls)
            member->stalls--;
    }
    route(relay, now);
}

void relay_send_straight(struct relay *relay, size_t index, double now)
{
    relay->members[index].role = RELAY_STRAIGHT;
    route(relay, now);
}

void relay_stalled(struct relay *relay, size_t index, double now)
{
    struct member *member = &relay->members[index];
    member->stalled_on = member->upstream;
    /* The first time the other end may be at fault; after two others, this one is. */
    if (++member->stalls > 1 || member->upstream >= NOBODY)
        member->role = RELAY_STRAIGHT;
    else
        relay->members[member->upstream].role = RELAY_ASIDE;
    route(relay, now);
}

static void move_to(struct relay *relay, size_t index, size_t place)
{
    size_t at = 0;
    while (relay->order[at] != index)
        at++;
    for (; at < place; at++)
        relay->order[at] = relay->order[at + 1];
    for (; at > place; at--)
        relay->order[at] = relay->order[at - 1];
    relay->order[place] = index;
}

/* At the chain's end a host holds nobody back, and still has an uplink to itself. */
static void send_to_end(struct relay *relay, struct member *member)
{
    member->role = RELAY_IN_CHAIN;
    member->is_suspect = member->is_confirmed = false;
    member->lost_child = false;
    move_to(relay, (size_t)(member - relay->members), relay->count - 1);
}

static void set_aside(struct member *member, bool sends_slowly, double rate)
{
    member->role = RELAY_ASIDE;
    member->is_suspect = true;
    member->is_confirmed = !sends_slowly;
    member->verdict = (struct relay_verdict){sends_slowly, rate, 0};
}

static bool *lost_child_of(struct relay *relay, size_t upstream)
{
    return upstream == RELAY_CONTROLLER ? &relay->controller_lost_child
                                        : &relay->members[upstream].lost_child;
}

/*
 * Either end may be slow, or neither: a busy host pauses. So the receiver first goes to the end,
 * and steps aside only if it lags there too; a sender does when a second receiver lags behind it.
 */
static void review_lag(struct relay *relay, struct member *member, double rate)
{
    bool *lost_child = lost_child_of(relay, member->upstream);
    if (member->displaced != NOBODY) {
        send_to_end(relay, &relay->members[member->displaced]);
        member->displaced = NOBODY;
        set_aside(member, false, rate);
    } else if (member->has_lagged) {
        set_aside(member, false, rate);
    } else if (!*lost_child) {
        *lost_child = member->has_lagged = true;
        send_to_end(relay, member);
    } else if (member->upstream == RELAY_CONTROLLER) {
        relay->usual_rate = rate; /* the controller, or this part of the tree, is slower */
    } else {
        member->displaced = member->upstream;
        set_aside(&relay->members[member->upstream], true, rate);
    }
}

static void review_keeping_up(struct relay *relay, struct member *member)
{
    if (member->displaced != NOBODY)
        relay->members[member->displaced].is_confirmed = true;
    member->displaced = NOBODY;
    member->has_lagged = false;
    *lost_child_of(relay, member->upstream) = false;
}

/* Those aside share one uplink. If together they fill it, that may be all that slows them. */
static bool uplink_is_full(const struct relay *relay)
{
    double total = 0;
    for (size_t i = 0; i < relay->count; i++) {
        const struct member *member = &relay->members[relay->order[i]];
        total +=
            member->is_present && member->left && member->role == RELAY_ASIDE ? member->rate : 0;
    }
    return total >= relay->usual_rate * lagging_share;
}

static void review_aside(struct relay *relay, struct member *member, bool had_data)
{
    if (!member->is_suspect || member->verdict.sends_slowly)
        return;
    if (had_data && member->rate > member->verdict.rate)
        member->verdict.rate = member->rate;
    if (member->returns < MAX_RETURNS && uplink_is_full(relay)) {
        member->returns++;
        send_to_end(relay, member);
    }
}

static void review_member(struct relay *relay, struct member *member, double now)
{
    double seconds = now - member->window_began;
    double rate = member->left < member->left_at_window
                      ? (double)(member->left_at_window - member->left) / seconds
                      : 0;
    member->rate = rate;
    begin_window(member, now);
    bool is_first = member->upstream == RELAY_CONTROLLER;
    double waiting =
        is_first ? (double)member->left
                 : (double)relay->members[member->upstream].position - (double)member->position;
    bool had_data = waiting > relay->usual_rate * waiting_seconds;
    member->idle_seconds =
        rate == 0 && waiting > 0 && !is_first ? member->idle_seconds + seconds : 0;

    if (member->idle_seconds >= stuck_seconds)
        member->role = RELAY_STRAIGHT;
    else if (member->role == RELAY_ASIDE)
        review_aside(relay, member, had_data);
    else if (rate >= relay->usual_rate * lagging_share)
        review_keeping_up(relay, member);
    else if (had_data)
        review_lag(relay, member, rate);

    if (!is_first || member->role != RELAY_IN_CHAIN)
        return;
    relay->usual_rate = rate > relay->usual_rate ? rate : relay->usual_rate;
    /* A slow first host slows all alike, so nothing shows until another has had the place. */
    if (!relay->has_tried_another_first && (double)member->left > rate * worth_trying_seconds) {
        relay->has_tried_another_first = true;
        move_to(relay, route(relay, now), 0);
    }
}

void relay_review(struct relay *relay, double now)
{
    for (size_t i = 0; i < relay->count; i++) {
        struct member *member = &relay->members[relay->order[i]];
        if (!member->is_present || !member->left || member->role == RELAY_STRAIGHT ||
            now - member->window_began < window_seconds)
            continue;
        review_member(relay, member, now);
        route(relay, now);
    }
}

size_t relay_upstream(const struct relay *relay, size_t index)
{
    return relay->members[index].upstream;
}

enum relay_role relay_role(const struct relay *relay, size_t index)
{
    return relay->members[index].role;
}

bool relay_was_slow(const struct relay *relay, size_t index, struct relay_verdict *verdict)
{
    const struct member *member = &relay->members[index];
    *verdict = member->verdict;
    verdict->usual_rate = relay->usual_rate;
    return member->is_suspect && member->is_confirmed &&
           verdict->rate < relay->usual_rate * slow_share;
}
