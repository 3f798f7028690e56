#pragma once

/* Seconds on a clock that never steps. */
double clock_seconds(void);
