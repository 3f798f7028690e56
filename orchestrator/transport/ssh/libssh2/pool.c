#include "pool.h"

#include <stdlib.h>
#include <string.h>

/* Two pointers keep the memory behind them aligned as malloc's is. */
struct pool_block {
    struct pool_block *next;
    struct pool_block **holder; /* the pointer that leads here */
};

static struct pool_block *detach(void *memory)
{
    if (!memory)
        return NULL;
    struct pool_block *block = (struct pool_block *)memory - 1;
    *block->holder = block->next;
    if (block->next)
        block->next->holder = block->holder;
    return block;
}

void *pool_resize(struct pool *pool, void *memory, size_t size)
{
    /* Counted in headers, so that a huge size cannot wrap around. */
    struct pool_block *block =
        xreallocarray(detach(memory), size / sizeof(*block) + 2, sizeof(*block));
    *block = (struct pool_block){.next = pool->first, .holder = &pool->first};
    if (block->next)
        block->next->holder = &block->next;
    pool->first = block;
    return block + 1;
}

void pool_free(void *memory)
{
    free(detach(memory));
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
    void *copy = pool_resize(pool, NULL, size);
    memcpy(copy, data, size);
    return copy;
}

void pool_release(struct pool *pool)
{
    while (pool->first) {
        struct pool_block *block = pool->first;
        pool->first = block->next;
        free(block);
    }
}
