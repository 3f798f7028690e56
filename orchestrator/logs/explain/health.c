/* Whether a job went on working: by its progress or an orderly end, also after an odd line. */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "evidence.h"

enum {
    NAMED_COUNTERS = COUNTER_KINDS - 1, /* the last is a progress bar's */
    RISES_OF_NEW_ROUND = 3,             /* as when the steps of each epoch start at 0 */
};

void health_reset_counters(struct health *health)
{
    for (size_t i = 0; i < COUNTER_KINDS; i++)
        health->counters[i] = (struct counter){NAN, NAN, 0};
    health->loss = NAN;
}

static bool counter_advances(struct counter *counter, double value)
{
    bool rises = value > counter->last;
    counter->rises = rises ? counter->rises + 1 : value < counter->last ? 0 : counter->rises;
    bool advances = value > counter->highest || (rises && counter->rises >= RISES_OF_NEW_ROUND);
    counter->highest = fmax(counter->highest, value);
    counter->last = value;
    return advances;
}

/* Of "step 7", "iteration 7/100" or "'epoch': 0.25", from the end of the name; NAN if none follows.
 */
static double read_counter(const char *at)
{
    at += strspn(at, " :='\"[#");
    /* Few have an exponent, and strtod takes a tenth of a line's time. */
    const char *end = at;
    double digits = 0;
    double scale = 1;
    for (; isdigit((unsigned char)*end); end++)
        digits = digits * 10 + (*end - '0');
    if (end == at)
        return NAN;
    for (end += *end == '.'; isdigit((unsigned char)*end); end++) {
        digits = digits * 10 + (*end - '0');
        scale *= 10;
    }
    return isalpha((unsigned char)*end) ? strtod(at, NULL) : digits / scale;
}

/* Behind most words, as in "save_steps=500", it is a setting. */
static bool starts_a_counter(const char *text, const char *name)
{
    static const char *const leads[] = {"global", "train", "training", "current", "cur", "micro"};
    const char *end = name - (name > text && (name[-1] == '_' || name[-1] == '-'));
    if (name == text || (end == name && !isalpha((unsigned char)name[-1])))
        return true;
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        size_t size = strlen(leads[i]);
        if ((size_t)(end - text) >= size && strncasecmp(end - size, leads[i], size) == 0)
            return true;
    }
    return false;
}

/* Which counter's name has its "t" or "c" at `at`; else NAMED_COUNTERS. */
static size_t counter_at(const char *text, const char *at)
{
    static const struct {
        const char *name;
        ptrdiff_t offset;
    } names[NAMED_COUNTERS] = {{"step", 1}, {"iter", 1}, {"epoch", 3}, {"batch", 2}};
    for (size_t kind = 0; kind < NAMED_COUNTERS; kind++) {
        const char *name = names[kind].name;
        ptrdiff_t offset = names[kind].offset;
        if (at - text >= offset && (at[-offset] | ('a' - 'A')) == *name &&
            strncasecmp(at - offset, name, strlen(name)) == 0 &&
            starts_a_counter(text, at - offset))
            return kind;
    }
    return NAMED_COUNTERS;
}

/* In one pass, since a program that never advances has every line searched. */
static bool names_advance(struct health *health, const char *text)
{
    bool is_read[NAMED_COUNTERS] = {false}; /* only the first counts */
    bool has_advanced = false;
    for (const char *at = text; (at = strpbrk(at, "tTcC")); at++) {
        size_t kind = counter_at(text, at);
        if (kind == NAMED_COUNTERS || is_read[kind])
            continue;
        while (isalpha((unsigned char)at[1]))
            at++;
        double value = read_counter(at + 1);
        is_read[kind] = !isnan(value);
        has_advanced |= is_read[kind] && counter_advances(&health->counters[kind], value);
    }
    return has_advanced;
}

/* "Epoch 1:  45%|####  | 45/100 [". Bars without such a label also load files and models. */
static bool bar_advances(struct health *health, const char *text)
{
    static const char *const labels[] = {"train", "epoch", "step", "iter"};
    const char *bar = strchr(text, '%');
    const char *count = bar && bar[1] == '|' ? strchr(bar + 2, '|') : NULL;
    if (!count || isnan(read_counter(count + 1)))
        return false;
    AUTO_FREE char *label = xstrndup(text, (size_t)(bar - text));
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcasestr(label, labels[i]) && !strstr(label, " split"))
            return counter_advances(&health->counters[NAMED_COUNTERS], read_counter(count + 1));
    return false;
}

static bool loss_changes(struct health *health, const char *text)
{
    const char *name = line_find(text, "oss");
    double loss = name && name > text && tolower((unsigned char)name[-1]) == 'l'
                      ? read_counter(name + 3)
                      : NAN;
    bool changes = fabs(loss - health->loss) > 0;
    health->loss = isnan(loss) ? health->loss : loss;
    return changes;
}

void health_show(struct health *health)
{
    health->is_shown = true;
    free(TAKE(health->doubt));
}

void health_advance(struct log_source *source, unsigned work)
{
    struct health *health = &source->health;
    health->work += work;
    if (work && health->work - health->work_at_doubt >= WORK) {
        health_show(health);
        source->log->has_made_progress = true;
    }
}

static bool hints_at_failure(const char *text)
{
    return (line_find(text, "failed") || line_find(text, "Failed") || line_find(text, "FAILED") ||
            line_find(text, "Traceback (")) &&
           !line_is_warning(text);
}

/* nccl-tests', with its figure: scripts also quote it where it is missing. */
static bool is_footer(const char *text)
{
    const char *label = line_find(text, "Avg bus bandwidth");
    return label && !isnan(read_counter(label + strlen("Avg bus bandwidth")));
}

/* After an error, each of the other ranks may still print its own loss. */
static unsigned work_shown(struct health *health, bool is_after_error, const char *text)
{
    if (names_advance(health, text) || bar_advances(health, text))
        return ADVANCE;
    return !loss_changes(health, text) ? 0 : is_after_error ? 1 : ADVANCE;
}

void health_read(struct log_source *source, uint64_t number, const char *text)
{
    struct health *health = &source->health;
    bool is_after_error = health->doubt || source->pending.count;
    if (hints_at_failure(text))
        health_doubt(source, number, text, true);
    else if (is_footer(text))
        health_show(health);
    /* Progress is slow to find, and matters only while health is in question. */
    else if (!health->is_shown || is_after_error || !source->log->has_made_progress)
        health_advance(source, work_shown(health, is_after_error, text));
}

void health_doubt(struct log_source *source, uint64_t number, const char *text, bool is_slight)
{
    struct health *health = &source->health;
    health->work_at_doubt = health->work;
    if (!health->doubt && !source->pending.count)
        health_reset_counters(health);
    if (health->doubt && (is_slight || !health->is_slight))
        return;
    free(health->doubt);
    health->doubt = cite_line(source, number, text);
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
