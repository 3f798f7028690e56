#include "clients.h"

#include <unistd.h>

#include "common/protocol.h"
#include "place.h"

enum {
    SILENT_SECONDS = 3,
    /* A controller that has just come back may be replacing its connection. */
    RECENT_SECONDS = 30,
    RETURN_SECONDS = 15,
    PIECE = 128 << 10,
    USUAL_BACKLOG = 1 << 20,
    SILENT_BACKLOG = 64 << 20,
    LAST_BACKLOG = 96 << 20,
};

static uint64_t news_end(const struct clients *clients)
{
    return clients->news_start + clients->news.size;
}

void clients_tell(struct clients *clients, enum keeper_news type, const void *data, size_t size)
{
    if (!clients->has_last_news && !clients->is_forsaken)
        frame_put(&clients->news, (uint8_t)type, 0, data, size);
    clients->has_last_news |= type == NEWS_LAST;
}

bool clients_have_room(const struct clients *clients, double now, bool is_ending)
{
    bool is_silent = now - clients->last_heard > SILENT_SECONDS;
    uint64_t limit = is_ending ? LAST_BACKLOG : is_silent ? SILENT_BACKLOG : USUAL_BACKLOG;
    return clients->has_last_news || clients->is_forsaken ||
           news_end(clients) - clients->seen < limit;
}

bool clients_are_owed(const struct clients *clients)
{
    return !clients->is_forsaken && clients->seen < news_end(clients);
}

void clients_watch(struct clients *clients, struct polls *polls)
{
    struct channel *controller = clients->controller;
    uint64_t unsent = news_end(clients) - clients->sent;
    if (controller && unsent && channel_backlog(controller) < PIECE) {
        size_t size = unsent < PIECE ? (size_t)unsent : PIECE;
        channel_write(controller, clients->news.data + (clients->sent - clients->news_start), size);
        clients->sent += size;
    }
    if (controller && clients->sent < news_end(clients))
        polls_add(polls, controller->output, POLLOUT);
    for (size_t i = 0; i < COUNT_OF(clients->listeners); i++)
        clients->listener_slots[i] = polls_add(polls, clients->listeners[i], POLLIN);
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        channel_watch(&clients->channels[i], polls);
}

static void take_seen(struct clients *clients, const struct frame *order, double now)
{
    uint64_t seen = wire_get_u64(&(struct wire_reader){order->payload, order->size, false});
    if (seen > clients->seen && seen <= clients->sent)
        clients->seen = seen;
    clients->last_heard = now;
    clients->is_path_down = false;
    size_t done = (size_t)(clients->seen - clients->news_start);
    if (done && done * 2 >= clients->news.size) {
        buffer_consume(&clients->news, done);
        clients->news_start = clients->seen;
    }
}

static void attach(struct clients *clients, struct channel *client, const struct frame *order,
                   double now)
{
    if (clients->is_forsaken) {
        channel_close(client);
        return;
    }
    if (clients->controller && clients->controller != client)
        channel_close(clients->controller);
    take_seen(clients, order, now);
    clients->controller = client;
    clients->sent = clients->seen;
    clients->was_attached = true;
}

static void accept_one(struct clients *clients, int listener)
{
    int fd = place_accept(listener);
    for (size_t i = 0; i < MAX_CLIENTS && fd >= 0; i++) {
        if (!clients->channels[i].is_open) {
            channel_open(&clients->channels[i], fd, fd);
            return;
        }
    }
    if (fd >= 0)
        close(fd);
}

/* A connection that ends means that the controller has died, unless the network is to blame. */
static enum kept_ending check_controller(struct clients *clients, double now)
{
    double silence = now - clients->last_heard;
    if (silence > SILENT_SECONDS)
        clients->last_silent = now;
    /* A jump host hides the path's state from us, and may hang up on a client that is silent. */
    if (silence > SILENT_SECONDS && clients->is_relayed && clients->controller)
        clients->is_path_down = true;
    if (silence > clients->silence_seconds)
        return KEPT_ABANDONED;
    if (clients->controller || clients->is_path_down)
        return KEPT_RUNNING;
    bool may_return = !clients->was_attached ||
                      (clients->last_silent > 0 && now - clients->last_silent < RECENT_SECONDS);
    return may_return && now - clients->closed < RETURN_SECONDS ? KEPT_RUNNING : KEPT_DISCONNECTED;
}

enum kept_ending clients_advance(struct clients *clients, const struct polls *polls, double now,
                                 order_f *take, void *context)
{
    for (struct channel *client = clients->channels; client < clients->channels + MAX_CLIENTS;
         client++) {
        struct frame order;
        channel_read(client, polls);
        while (channel_next(client, PROTOCOL_MAX_START, &order)) {
            if (order.type == ORDER_ATTACH)
                attach(clients, client, &order, now);
            else if (order.type == ORDER_SEEN)
                take_seen(clients, &order, now);
            else if (order.type == ORDER_PATH_DOWN)
                clients->is_path_down = true;
            else
                take(context, client, &order);
        }
    }
    if (clients->controller && !clients->controller->is_open) {
        clients->controller = NULL;
        clients->closed = now;
    }
    for (size_t i = 0; i < COUNT_OF(clients->listeners); i++)
        if (polls_woke(polls, clients->listener_slots[i]))
            accept_one(clients, clients->listeners[i]);

    enum kept_ending ending = clients->is_forsaken ? KEPT_RUNNING : check_controller(clients, now);
    bool has_seen_all = clients->has_last_news && clients->seen == news_end(clients);
    if (ending || has_seen_all) {
        clients->is_forsaken = true;
        if (clients->controller)
            channel_close(TAKE(clients->controller));
    }
    return clients->has_last_news ? KEPT_RUNNING : ending;
}
