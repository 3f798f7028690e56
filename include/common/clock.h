#pragma once

/* Seconds on a clock that never steps. */
double clock_seconds(void);

/*
 * How much of one turn of a loop counts towards a limit on waiting for others. A far longer turn
 * means that this process stood still, which says nothing of them.
 */
double clock_counted_turn(double seconds);
