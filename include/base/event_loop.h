/*
 * What the module needs of the event loop. Each object may be destroyed from any callback, its own
 * too, and none keeps the loop running unless it says so.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"

struct uv_loop_s;
struct watch;
struct alarm;

typedef void (*loop_callback_f)(void *context);

/* How far a step that may have to wait has come. */
enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

/* Owns `fd` and makes it non-blocking. It begins by waiting for input. */
NEVER_NULL struct watch *watch_create(struct uv_loop_s *loop, int fd, loop_callback_f ready,
                                      void *context);
void watch_set(struct watch *watch, bool readable, bool writable);
int watch_fd(const struct watch *watch);

/* Destroys the watch, and hands its descriptor to the caller. */
int watch_take_fd(struct watch *watch);
void watch_destroy(struct watch *watch);

NEVER_NULL struct alarm *alarm_create(struct uv_loop_s *loop, loop_callback_f ring, void *context);

/* Rings once; setting it again replaces the time. */
void alarm_set(struct alarm *alarm, double seconds);
void alarm_clear(struct alarm *alarm);

/* Keeps the loop running until it is destroyed. */
NEVER_NULL struct alarm *alarm_create_hold(struct uv_loop_s *loop);

/* Also frees `memory`, once the callbacks now on the stack have returned. */
void alarm_destroy_with(struct alarm *alarm, void *memory);
void alarm_destroy(struct alarm *alarm);

/* Waking a waiter only sets its alarm, so shared objects never call into those who wait on them. */
struct waiter {
    struct alarm *alarm;
    struct waitlist *list;
    struct waiter *previous;
    struct waiter *next;
};

struct waitlist {
    struct waiter *first;
    struct waiter *last;
};

void waiter_join(struct waiter *waiter, struct waitlist *list);
void waiter_leave(struct waiter *waiter);
void waitlist_wake(struct waitlist *list);

/* Admits `limit` permits at a time, in order of arrival. */
struct semaphore {
    size_t limit;
    size_t admitted;
    struct waitlist queue;
};

struct permit {
    struct waiter waiter;
    struct semaphore *semaphore;
};

/* If it returns false, call again when the permit's alarm rings. */
bool semaphore_acquire(struct semaphore *semaphore, struct permit *permit);

/* Gives up the place, inside or in the queue, if there is one. */
void semaphore_release(struct permit *permit);
