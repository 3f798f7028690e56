/* When a line was written, and which of two came first. */
#include <ctype.h>
#include <math.h>

#include "evidence.h"

enum {
    MAX_REACH = 120, /* into a line */
    DAY = 24 * 3600,
    YEAR = 12 * 31 * DAY,
    SKEW = 2,         /* seconds by which two hosts' clocks may differ */
    TIME_ZONE = 3000, /* a container and its scheduler may be in different ones */
};

/* -1 unless there are two digits. */
static int pair_at(const char *text)
{
    bool has_two = isdigit((unsigned char)text[0]) && isdigit((unsigned char)text[1]);
    return has_two ? (text[0] - '0') * 10 + text[1] - '0' : -1;
}

/* "05-19" or "05/19", or glog's "E0519" and "E519", which ends at `end`. */
static int day_before(const char *line, const char *end)
{
    if (end - line < 4 || pair_at(end - 2) < 1)
        return -1;
    const char *month = end - 4;
    if (end[-3] == '-' || end[-3] == '/')
        return month > line && pair_at(month - 1) > 0 ? pair_at(month - 1) * 31 + pair_at(end - 2)
                                                      : -1;
    if (isupper((unsigned char)*month) && isdigit((unsigned char)month[1]))
        return (month[1] - '0') * 31 + pair_at(end - 2);
    return pair_at(month) > 0 ? pair_at(month) * 31 + pair_at(end - 2) : -1;
}

/* Without the fraction, which PyTorch takes from another clock. */
double line_time(const char *line)
{
    for (const char *at = line; (at = strchr(at, ':')) && at - line < MAX_REACH; at++) {
        if (at - line < 3 || pair_at(at - 2) < 0 || pair_at(at + 1) < 0 || at[3] != ':' ||
            pair_at(at + 4) < 0)
            continue;
        int day = day_before(line, at - 3);
        if (day > 0)
            return (double)day * DAY + pair_at(at - 2) * 3600 + pair_at(at + 1) * 60 +
                   pair_at(at + 4);
    }
    return 0;
}

/* 0 if either is unknown. */
static double seconds_between(const struct moment *one, const struct moment *other)
{
    return one->time > 0 && other->time > 0 ? remainder(other->time - one->time, YEAR) : 0;
}

bool is_before(const struct moment *one, const struct moment *other)
{
    double gap = seconds_between(one, other);
    bool is_one_file = one->source == other->source;
    if (fabs(gap) >= SKEW && (!is_one_file || fabs(gap) < TIME_ZONE))
        return gap > 0;
    /* The lines of our own jobs are read as they come. */
    return (is_one_file || one->source->log->is_own) && one->order < other->order;
}

bool comes_first(const struct moment *one, const struct moment *other)
{
    if (is_before(one, other) || is_before(other, one))
        return is_before(one, other);
    double gap = seconds_between(one, other);
    return gap != 0 ? gap > 0 : one->order < other->order;
}
