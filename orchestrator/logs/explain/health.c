/* Whether a job went on working: by its progress or an orderly end, also after an error. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

enum {
    MAX_PENDING = 4096,
    MAX_TEXT = 1500,
    MAX_WAIT_LINES = 100000,
    TRACEBACK_LINES = 1000, /* with those of other ranks in between */
};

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

/*
 * In one pass, since a program that never advances has every line searched. A plural is more often
 * a setting, as in "save_steps=500".
 */
static bool counters_advance(struct counters *counters, const char *text, bool takes_plural)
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

/*
 * A Python program may catch an error and print it, as a search for the largest batch does, and a
 * job may outlast a port's flap. Only the lines that follow can tell, so the error waits for them.
 */
struct pending_error {
    struct statement statement;
    char *text;
    uint64_t advances; /* before it */
};

/* Only a traceback that starts at the program's outermost frame has gone uncaught. */
static bool may_be_caught(const struct pending *pending, const struct statement *statement,
                          const char *text)
{
    enum weight weight = statement->sighting->rule->weight;
    uint64_t frame = pending->outermost_frame_line;
    if (statement->sighting->rule->is_survivable)
        return true;
    return (weight == WEIGHT_CAUSE || weight == WEIGHT_EXCEPTION) &&
           statement->proof == PROOF_FAILURE &&
           (!frame || statement->order > frame + TRACEBACK_LINES) &&
           (statement->is_exception || strstr(text, "CUDA out of memory"));
}

bool pending_add(struct log_source *source, const struct statement *statement, const char *text)
{
    struct pending *pending = &source->pending;
    if (source->log->pending_count == MAX_PENDING || !may_be_caught(pending, statement, text))
        return false;
    if (!pending->count)
        counters_reset(&pending->counters);
    *APPEND(pending->errors, pending->count) = (struct pending_error){
        *statement, xstrndup(text, strnlen(text, MAX_TEXT)), pending->advances};
    source->log->pending_count++;
    return true;
}

/* A known cause stays worth a warning. Any other exception is just a line that says "error". */
static void record_survived(struct log_source *source, struct pending_error *error)
{
    struct job_log *log = source->log;
    struct statement *statement = &error->statement;
    statement->proof = PROOF_NONE;
    statement->sighting = statement->sighting->rule->weight == WEIGHT_CAUSE
                              ? &log->survived[statement->sighting - log->sightings]
                              : sighting_of_weight(log, WEIGHT_ERROR_WORD);
    statement_record(source, statement, error->text);
}

/* Of a program, or of a child that multiprocessing started. */
static bool is_outermost_frame(const char *text)
{
    const char *child = line_find(text, ", in _bootstrap");
    return line_find(text, "<module>") || (child && text_ends_with(child, ", in _bootstrap"));
}

void pending_read(struct log_source *source, const char *text)
{
    struct pending *pending = &source->pending;
    if (is_outermost_frame(text))
        pending->outermost_frame_line = source->log->line_count;
    if (pending->count &&
        source->log->line_count - pending->errors[pending->count - 1].statement.order >
            MAX_WAIT_LINES)
        pending_settle(source);
    if (!pending->count || !counters_advance(&pending->counters, text, true))
        return;
    pending->advances++;
    size_t kept = 0;
    for (size_t i = 0; i < pending->count; i++) {
        struct pending_error *error = &pending->errors[i];
        if (pending->advances - error->advances < ADVANCES_OF_WORK) {
            pending->errors[kept++] = *error;
            continue;
        }
        record_survived(source, error);
        free(error->text);
        source->log->pending_count--;
    }
    pending->count = kept;
}

/* A program also ends NCCL in order on its way out, after "training failed: ...". */
static bool speaks_of_failure(const char *text)
{
    static const char *const words[] = {"fail",  "error", "fatal", "critical",
                                        "abort", "exit",  "what()"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

void pending_settle(struct log_source *source)
{
    struct pending *pending = &source->pending;
    for (size_t i = 0; i < pending->count; i++) {
        struct statement *statement = &pending->errors[i].statement;
        /* The program printed the bare message itself, and later ended NCCL in order. */
        if (!statement->is_exception && source->teardown_line > statement->order &&
            !speaks_of_failure(pending->errors[i].text))
            statement->proof = PROOF_UNLESS_ENDED_WELL;
        statement_record(source, statement, pending->errors[i].text);
    }
    source->log->pending_count -= pending->count;
    pending_release(pending);
}

void pending_release(struct pending *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        free(pending->errors[i].text);
    free(pending->errors);
    *pending = (struct pending){0};
}
