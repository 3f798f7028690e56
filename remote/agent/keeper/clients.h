/* Those who talk to a keeper: the controller that is attached to it, and any `jobs` or `stop`. */
#pragma once

#include "channel.h"
#include "common/keeper.h"

enum {
    MAX_CLIENTS = 32
};

struct clients {
    int listeners[2]; /* see place.h; -1 for one that is not there */
    size_t listener_slots[2];
    struct channel channels[MAX_CLIENTS];
    struct channel *controller; /* NULL while none is attached */

    struct buffer news; /* from `news_start` on, of all that there has been */
    uint64_t news_start;
    uint64_t seen;
    uint64_t sent;
    bool has_last_news;

    double silence_seconds;
    bool is_relayed;
    bool was_attached;
    bool is_path_down;
    double last_heard;
    double last_silent; /* 0: never */
    double closed;      /* when the controller's connection did */
    bool is_forsaken;
};

/* Gets the orders that concern the job. */
typedef void order_f(void *context, struct channel *client, const struct frame *order);

void clients_watch(struct clients *clients, struct polls *polls);

/* Returns the job's ending once, if the controller is gone for good before the last news. */
enum kept_ending clients_advance(struct clients *clients, const struct polls *polls, double now,
                                 order_f *take, void *context);

/* Nothing is kept after NEWS_LAST. */
void clients_tell(struct clients *clients, enum keeper_news type, const void *data, size_t size);

/* Whether the controller has kept up, or is silent and has not missed too much. */
bool clients_have_room(const struct clients *clients, double now, bool is_ending);

/* Whether a controller may still come for news. */
bool clients_are_owed(const struct clients *clients);
