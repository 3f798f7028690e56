#include "common/clock.h"

#include <time.h>

enum {
    LONGEST_TURN_SECONDS = 2
};

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_counted_turn(double seconds)
{
    return seconds < LONGEST_TURN_SECONDS ? seconds : LONGEST_TURN_SECONDS;
}
