/* A job without a failure is healthy only if its logs show so: an orderly end, or progress. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "evidence.h"

void counters_reset(struct counters *counters)
{
    for (size_t i = 0; i < COUNTER_KINDS; i++)
        counters->highest[i] = NAN;
}

/* Of "step 7", "iteration 7/100" or "'epoch': 0.25", from the end of the name; NAN if none follows.
 */
static double read_counter(const char *at, bool takes_plural)
{
    if (!takes_plural && tolower((unsigned char)at[-1]) == 's')
        return NAN;
    at += strspn(at, " :='\"[#");
    /* Most are whole, and strtod takes a tenth of a line's time. */
    const char *end = at;
    double whole = 0;
    for (; isdigit((unsigned char)*end); end++)
        whole = whole * 10 + (*end - '0');
    return end == at ? NAN : *end == '.' || isalpha((unsigned char)*end) ? strtod(at, NULL) : whole;
}

/* Which counter's name has its "t" or "c" at `at`; else COUNTER_KINDS. */
static size_t counter_at(const char *text, const char *at)
{
    static const struct {
        const char *name;
        ptrdiff_t offset;
    } names[COUNTER_KINDS] = {{"step", 1}, {"iter", 1}, {"epoch", 3}};
    for (size_t kind = 0; kind < COUNTER_KINDS; kind++) {
        const char *name = names[kind].name;
        ptrdiff_t offset = names[kind].offset;
        if (at - text >= offset && (at[-offset] | ('a' - 'A')) == *name &&
            strncasecmp(at - offset, name, strlen(name)) == 0)
            return kind;
    }
    return COUNTER_KINDS;
}

/* In one pass, since a program that never advances has every line searched. */
bool counters_advance(struct counters *counters, const char *text, bool takes_plural)
{
    const char *read_up_to[COUNTER_KINDS] = {text, text, text};
    bool has_advanced = false;
    for (const char *at = text; (at = strpbrk(at, "tTcC")); at++) {
        size_t kind = counter_at(text, at);
        if (kind == COUNTER_KINDS || !read_up_to[kind] || at < read_up_to[kind])
            continue;
        const char *end = at;
        while (isalpha((unsigned char)*end))
            end++;
        double counter = read_counter(end, takes_plural);
        read_up_to[kind] = isnan(counter) ? end : NULL; /* only the first counts */
        has_advanced |= counter > counters->highest[kind];
        counters->highest[kind] = fmax(counters->highest[kind], counter);
    }
    return has_advanced;
}

void health_show(struct health *health)
{
    health->is_shown = true;
    free(TAKE(health->doubt));
}

static bool hints_at_failure(const char *text)
{
    return (line_find(text, "failed") || line_find(text, "Failed") || line_find(text, "FAILED") ||
            line_find(text, "Traceback (")) &&
           !line_is_warning(text);
}

/* Counters are slow to find, and matter only while health is in question. */
static bool resumes_work(struct health *health, const char *text)
{
    return (!health->is_shown || health->doubt) &&
           counters_advance(&health->counters, text, false) &&
           ++health->advances >= ADVANCES_OF_WORK;
}

void health_read(struct log_source *source, uint64_t number, const char *text)
{
    if (hints_at_failure(text))
        health_doubt(source, number, text, true);
    else if (line_find(text, "Avg bus bandwidth") || resumes_work(&source->health, text))
        health_show(&source->health);
}

void health_doubt(struct log_source *source, uint64_t number, const char *text, bool is_slight)
{
    struct health *health = &source->health;
    health->advances = 0;
    if (!health->doubt)
        counters_reset(&health->counters);
    if (health->doubt && (is_slight || !health->is_slight))
        return;
    AUTO_FREE char *line = quote_line(text);
    free(health->doubt);
    health->doubt =
        xformat("\"%s\" (%s:%" PRIu64 ")", line, source->name ? source->name : "line", number);
    health->is_slight = is_slight;
}

/* NCCL often warns as it ends, and a file of stderr alone does not show what came after an error.
 */
const char *health_open_doubt(const struct job_log *log, bool has_ended_well)
{
    for (const struct log_source *source = log->sources; source; source = source->next) {
        const struct health *health = &source->health;
        if (health->doubt && (!has_ended_well || (health->is_shown && !health->is_slight)))
            return health->doubt;
    }
    return NULL;
}

bool health_is_shown(const struct job_log *log)
{
    for (const struct log_source *source = log->sources; source; source = source->next)
        if (source->health.is_shown)
            return true;
    return false;
}
