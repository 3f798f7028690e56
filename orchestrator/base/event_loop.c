#include "base/event_loop.h"

#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

struct watch {
    uv_poll_t poll;
    int fd;
    int events;
    loop_callback_f ready;
    void *context;
};

struct alarm {
    uv_timer_t timer;
    loop_callback_f ring;
    void *context;
};

/* The handle is the first member of its object. */
static void free_handle(uv_handle_t *handle)
{
    free(handle->data);
    free(handle);
}

static void on_poll(uv_poll_t *poll, int status, UNUSED int events)
{
    struct watch *watch = (struct watch *)poll;
    /* libuv has stopped polling. The owner learns the error from its next read or write. */
    if (status < 0)
        watch->events = 0;
    watch->ready(watch->context);
}

struct watch *watch_create(struct uv_loop_s *loop, int fd, loop_callback_f ready, void *context)
{
    struct watch *watch = xcalloc(1, sizeof(*watch));
    *watch = (struct watch){.fd = fd, .ready = ready, .context = context};
    /* For a new socket, pipe or terminal this fails only when the kernel is out of memory. */
    if (uv_poll_init(loop, &watch->poll, fd) < 0)
        abort();
    uv_unref((uv_handle_t *)&watch->poll);
    watch_set(watch, true, false);
    return watch;
}

void watch_set(struct watch *watch, bool readable, bool writable)
{
    int events = (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0);
    if (events != watch->events)
        uv_poll_start(&watch->poll, events, on_poll);
    watch->events = events;
}

int watch_fd(const struct watch *watch)
{
    return watch->fd;
}

int watch_take_fd(struct watch *watch)
{
    uv_close((uv_handle_t *)&watch->poll, free_handle);
    return watch->fd;
}

void watch_destroy(struct watch *watch)
{
    if (watch)
        close(watch_take_fd(watch));
}

static void on_timer(uv_timer_t *timer)
{
    struct alarm *alarm = (struct alarm *)timer;
    if (alarm->ring)
        alarm->ring(alarm->context);
}

struct alarm *alarm_create(struct uv_loop_s *loop, loop_callback_f ring, void *context)
{
    struct alarm *alarm = xcalloc(1, sizeof(*alarm));
    *alarm = (struct alarm){.ring = ring, .context = context};
    uv_timer_init(loop, &alarm->timer);
    uv_unref((uv_handle_t *)&alarm->timer);
    return alarm;
}

void alarm_set(struct alarm *alarm, double seconds)
{
    if (seconds > 0)
        uv_update_time(alarm->timer.loop);
    uv_timer_start(&alarm->timer, on_timer, (uint64_t)(seconds * 1000), 0);
}

void alarm_clear(struct alarm *alarm)
{
    uv_timer_stop(&alarm->timer);
}

struct alarm *alarm_create_hold(struct uv_loop_s *loop)
{
    struct alarm *alarm = alarm_create(loop, NULL, NULL);
    uv_ref((uv_handle_t *)&alarm->timer);
    uv_timer_start(&alarm->timer, on_timer, INT32_MAX, INT32_MAX);
    return alarm;
}

void alarm_destroy_with(struct alarm *alarm, void *memory)
{
    alarm->timer.data = memory;
    uv_close((uv_handle_t *)&alarm->timer, free_handle);
}

void alarm_destroy(struct alarm *alarm)
{
    if (alarm)
        alarm_destroy_with(alarm, NULL);
}

void waiter_join(struct waiter *waiter, struct waitlist *list)
{
    waiter_leave(waiter);
    waiter->list = list;
    waiter->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = waiter;
    list->last = waiter;
}

void waiter_leave(struct waiter *waiter)
{
    struct waitlist *list = waiter->list;
    if (!list)
        return;
    *(waiter->previous ? &waiter->previous->next : &list->first) = waiter->next;
    *(waiter->next ? &waiter->next->previous : &list->last) = waiter->previous;
    *waiter = (struct waiter){.alarm = waiter->alarm};
}

static void wake_first(struct waitlist *list)
{
    alarm_set(list->first->alarm, 0);
    waiter_leave(list->first);
}

void waitlist_wake(struct waitlist *list)
{
    while (list->first)
        wake_first(list);
}

bool semaphore_acquire(struct semaphore *semaphore, struct permit *permit)
{
    if (!permit->semaphore) {
        permit->semaphore = semaphore;
        if (semaphore->admitted < semaphore->limit)
            semaphore->admitted++;
        else
            waiter_join(&permit->waiter, &semaphore->queue);
    }
    return !permit->waiter.list;
}

void semaphore_release(struct permit *permit)
{
    struct semaphore *semaphore = permit->semaphore;
    permit->semaphore = NULL;
    if (!semaphore)
        return;
    if (permit->waiter.list)
        waiter_leave(&permit->waiter);
    else if (semaphore->queue.first)
        wake_first(&semaphore->queue); /* which inherits the place */
    else
        semaphore->admitted--;
}
