/* What expanding and folding must agree on. */
#pragma once

enum {
    RANGE_MAX_DIGITS = 18, /* so that a number and its successor fit 64 bits */
    RANGE_MAX_BRACKETS = 8,
};
