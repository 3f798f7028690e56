/*
 * The processes that enter the driver. Their parent never does, so it can give up on any of them.
 * They tell what they find through it, in the lines of common/burn.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"
#include "common/probe.h"

/* What all processes share. */
struct board {
    double seconds;
    size_t gpu_count;
    char **uuids;
    _Atomic double began; /* the load; 0 until then */
    _Atomic bool is_over;
    _Atomic bool is_free[PROBE_MAX_GPUS];
    _Atomic bool has_lasted[PROBE_MAX_GPUS]; /* through the load */
};

extern struct board *board;

/* Makes the board. */
void children_prepare(void);

/* Runs `work` in a new process. */
void child_start(void (*work)(size_t gpu), size_t gpu);

/* Passes on the children's lines, until each has ended, hung, or settled. */
void children_await(void);

/* The same, also for those that have settled. */
void children_await_all(void);

/* In a child from here on. */

/* Lets children_await return while this one goes on. */
void child_settle(void);

/* Chooses the GPU that its next lines are about. */
void child_turn_to(size_t gpu);

PRINTF_LIKE(2) void tell(const char *key, const char *format, ...);

/* Tells of the failure, and ends the child. */
PRINTF_LIKE(2) _Noreturn void give_up(int code, const char *format, ...);

/* Around each call into the driver, which may take only so long. `name` must be a literal. */
void call_begin(const char *name);
int call_end(int result);

/* Opens one of the driver's libraries, or gives up. */
void library_open(const char *name);

/* Sets the function pointer at `pointer`, to NULL if no library has the symbol. */
void library_bind(const char *name, void *pointer);

/* Waits until no other child has a turn. This one's lasts until it ends. */
void child_take_turn(void);
