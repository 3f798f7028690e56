#include "plan/reach.h"

#include <stdlib.h>

enum {
    NEIGHBOURS = 4
};

static void plan(struct reach *reach, size_t from, size_t to)
{
    *APPEND(reach->attempts, reach->attempt_count) = (struct reach_attempt){.from = from, .to = to};
}

static size_t *list_present(const struct reach *reach, size_t *count)
{
    size_t *present = xcalloc(reach->member_count + 1, sizeof(*present));
    *count = 0;
    for (size_t i = 0; i < reach->member_count; i++)
        if (reach->members[i].address)
            present[(*count)++] = i;
    return present;
}

void reach_plan_star(struct reach *reach)
{
    size_t count;
    AUTO_FREE size_t *present = list_present(reach, &count);
    for (size_t i = 0; i < count; i++)
        plan(reach, present[0], present[i]);
    for (size_t i = 1; i < count; i++) {
        plan(reach, present[i], present[0]);
        plan(reach, present[i], present[i]);
    }
}

/* The nearest, which a ring joins, and then others spread evenly up to the farthest. */
static size_t distance_at(size_t step, size_t steps, size_t farthest)
{
    if (step <= NEIGHBOURS || steps == farthest)
        return step;
    return NEIGHBOURS + (step - NEIGHBOURS) * (farthest - NEIGHBOURS) / (steps - NEIGHBOURS);
}

void reach_plan_mesh(struct reach *reach, size_t distances)
{
    size_t count;
    AUTO_FREE size_t *present = list_present(reach, &count);
    size_t ring = count ? count - 1 : 0;
    size_t steps = distances < ring / 2 ? distances : ring / 2;
    for (size_t i = 0; i < ring; i++) {
        for (size_t step = 1; step <= steps; step++) {
            size_t distance = distance_at(step, steps, ring / 2);
            plan(reach, present[1 + i], present[1 + (i + distance) % ring]);
            if (2 * distance != ring)
                plan(reach, present[1 + i], present[1 + (i + ring - distance) % ring]);
        }
    }
}

size_t reach_failure_count(const struct reach *reach)
{
    size_t count = 0;
    for (size_t i = 0; i < reach->attempt_count; i++)
        count += reach->attempts[i].failure != NULL;
    return count;
}

void reach_release(struct reach *reach)
{
    for (size_t i = 0; i < reach->attempt_count; i++)
        free(reach->attempts[i].failure);
    free(reach->attempts);
    reach->attempts = NULL;
    reach->attempt_count = 0;
}
