/* Allocations that are freed together. libssh2 loses some, at each new set of keys for one. */
#pragma once

#include <stddef.h>

#include "common/memory.h"

/* A zeroed pool is empty. It must not move while it holds anything. */
struct pool {
    struct pool_block *first;
};

/* As realloc and free, for memory from this pool. */
NEVER_NULL void *pool_resize(struct pool *pool, void *memory, size_t size);
void pool_free(void *memory);

NEVER_NULL void *pool_copy(struct pool *pool, const void *data, size_t size);
void pool_release(struct pool *pool);
