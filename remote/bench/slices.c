#include "slices.h"

#define MIN_COUNT 3
#define STEADY_SPREAD 0.02
#define AMPLE_SECONDS 3.0
/* A rate limiter's saved credit can make a small size look very fast. */
#define GREATEST_GROWTH 8
#define LONG_ENOUGH 0.6
#define SIZE_STEP ((size_t)4 << 10)
#define CALLS_LIMIT 100000

struct slices slices_begin(void)
{
    return (struct slices){.bytes = SLICES_FIRST_BYTES, .calls = 1};
}

static void keep_rate(struct slices *slices, double rate)
{
    int place = slices->count++;
    for (; place > 0 && slices->rates[place - 1] < rate; place--)
        slices->rates[place] = slices->rates[place - 1];
    slices->rates[place] = rate;
}

void slices_add(struct slices *slices, double seconds, double wanted_seconds, size_t capacity)
{
    double total = (double)slices->bytes * slices->calls;
    if (seconds >= wanted_seconds * LONG_ENOUGH || slices->calls == CALLS_LIMIT) {
        keep_rate(slices, total / seconds);
        slices->seconds += seconds;
    }
    if (seconds >= wanted_seconds)
        return;
    total *=
        seconds * GREATEST_GROWTH < wanted_seconds ? GREATEST_GROWTH : wanted_seconds / seconds;
    double calls = total / (double)capacity + 1;
    slices->bytes = (total < (double)capacity ? (size_t)total : capacity) / SIZE_STEP * SIZE_STEP;
    slices->calls = calls < CALLS_LIMIT ? (int)calls : CALLS_LIMIT;
}

bool slices_suffice(const struct slices *slices)
{
    return slices->count >= MIN_COUNT &&
           (slices->count == SLICES_LIMIT || slices->seconds >= AMPLE_SECONDS ||
            slices_spread(slices) <= STEADY_SPREAD);
}

double slices_rate(const struct slices *slices)
{
    return slices->rates[1];
}

double slices_spread(const struct slices *slices)
{
    return 1 - slices->rates[MIN_COUNT - 1] / slices->rates[0];
}
