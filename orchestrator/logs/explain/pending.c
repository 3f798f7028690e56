/*
 * A program may catch an error and print it, as a search for the largest batch does, and a job may
 * outlast a warning. Only the lines that follow can tell, so the error waits for them. It also
 * waits for a line with a time, since a traceback has none.
 */
#include <string.h>

#include "common/text.h"
#include "evidence.h"

enum {
    MAX_PENDING = 4096,
    MAX_WAIT_LINES = 100000,
    LAST_WORDS = 4,         /* other lines that may follow them */
    TRACEBACK_LINES = 1000, /* with those of other ranks in between */
};

struct pending_error {
    struct statement statement;
    char *text;
    uint64_t last_line;   /* that repeats it */
    uint64_t work;        /* before it */
    uint64_t other_lines; /* before its last line */
    bool is_final;        /* no progress clears it, since that is only output that was held back */
};

/* Only a traceback that starts at the program's outermost frame has gone uncaught. */
static bool may_be_survived(const struct pending *pending, const struct statement *statement,
                            const char *text)
{
    const struct rule *rule = statement->sighting->rule;
    uint64_t frame = pending->outermost_frame_line;
    if (statement->proof != PROOF_FAILURE || statement->is_from_nccl)
        return true;
    bool is_caught_kind = rule->weight == WEIGHT_CAUSE || rule->weight == WEIGHT_EXCEPTION ||
                          rule->is_ambiguous || rule->only_wraps;
    return is_caught_kind && (!frame || statement->moment.order > frame + TRACEBACK_LINES) &&
           (statement->is_exception || rule->topic == TOPIC_RAY_TASK ||
            strstr(text, "CUDA out of memory"));
}

static bool repeats_last(const struct log_source *source, const struct statement *statement)
{
    const struct pending *pending = &source->pending;
    const struct pending_error *last = pending->count ? &pending->errors[pending->count - 1] : NULL;
    const struct witness *witness = &statement->witness;
    return last && statement->proof != PROOF_FAILURE && last->work == source->health.work &&
           last->statement.sighting == statement->sighting &&
           last->statement.proof == statement->proof &&
           last->statement.witness.host == witness->host &&
           last->statement.witness.rank == witness->rank &&
           last->statement.witness.peer == witness->peer &&
           last->statement.witness.pid == witness->pid;
}

/* The log went on after what could only have been its last words. */
static bool is_outlived(const struct pending *pending, const struct pending_error *error)
{
    return error->statement.sighting->rule->is_last_word &&
           pending->other_lines - error->other_lines > LAST_WORDS;
}

bool pending_add(struct log_source *source, const struct statement *statement, const char *text)
{
    struct pending *pending = &source->pending;
    const struct rule *rule = statement->sighting->rule;
    bool is_final = !may_be_survived(pending, statement, text);
    if (rule->waits) {
        bool is_new = statement->moment.order - pending->last_wait_line > LAST_LINES;
        pending->wait_count = is_new ? 1 : pending->wait_count + 1;
        pending->last_wait_line = statement->moment.order;
    }
    if (repeats_last(source, statement)) {
        struct pending_error *last = &pending->errors[pending->count - 1];
        if (is_outlived(pending, last)) {
            free(last->text);
            last->text = xstrndup(text, strnlen(text, MAX_PARAGRAPH));
            last->statement = *statement;
        }
        last->last_line = statement->moment.order;
        last->other_lines = pending->other_lines;
        return true;
    }
    if (source->log->pending_count == MAX_PENDING || rule->weight == WEIGHT_ADVICE ||
        (is_final && (statement->moment.time > 0 || !statement->is_exception)))
        return false;
    if (!pending->count && !source->health.doubt)
        health_reset_counters(&source->health);
    *APPEND(pending->errors, pending->count) =
        (struct pending_error){*statement,
                               xstrndup(text, strnlen(text, MAX_PARAGRAPH)),
                               statement->moment.order,
                               source->health.work,
                               pending->other_lines,
                               is_final};
    source->log->pending_count++;
    return true;
}

void pending_pass(struct pending *pending, const char *text)
{
    pending->other_lines += pending->count && text[strspn(text, " \t-=*#`")];
}

void pending_stamp(struct pending *pending, double time)
{
    for (; time > 0 && pending->timed < pending->count; pending->timed++) {
        struct moment *moment = &pending->errors[pending->timed].statement.moment;
        moment->time = moment->time > 0 ? moment->time : time;
    }
}

/* A known fault and NCCL's own words stay worth a warning. */
static void record_survived(struct log_source *source, struct pending_error *error)
{
    struct job_log *log = source->log;
    struct statement *statement = &error->statement;
    const struct rule *rule = statement->sighting->rule;
    source->has_failed = false;
    if (rule->is_routine || (rule->weight != WEIGHT_CAUSE && rule->weight != WEIGHT_NETWORK &&
                             rule->weight != WEIGHT_WARNING && rule->weight != WEIGHT_OMEN))
        return;
    statement->proof = PROOF_NONE;
    statement->sighting = &log->survived[statement->sighting - log->sightings];
    statement_record(source, statement, error->text);
}

static void clear_before(struct log_source *source, uint64_t work)
{
    struct pending *pending = &source->pending;
    size_t kept = 0;
    size_t timed = 0;
    for (size_t i = 0; i < pending->count; i++) {
        struct pending_error *error = &pending->errors[i];
        if (error->is_final || error->work + WORK > work) {
            timed += i < pending->timed;
            pending->errors[kept++] = *error;
            continue;
        }
        record_survived(source, error);
        free(error->text);
        source->log->pending_count--;
    }
    pending->count = kept;
    pending->timed = timed;
}

void pending_clear(struct log_source *source)
{
    clear_before(source, UINT64_MAX);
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
    uint64_t line = source->log->line_count;
    if (is_outermost_frame(text))
        pending->outermost_frame_line = line;
    if (!pending->count)
        return;
    if (line - pending->errors[pending->count - 1].last_line > MAX_WAIT_LINES) {
        pending_settle(source);
    } else if (source->health.work != pending->work_seen) {
        pending->work_seen = source->health.work;
        clear_before(source, source->health.work);
    }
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

/* A file that shows no progress, as NCCL's own, may end on a warning that the job got past. */
static void note_last_error(const struct log_source *source, const struct pending_error *error)
{
    struct job_log *log = source->log;
    const struct rule *rule = error->statement.sighting->rule;
    if (log->line_count - error->last_line > LAST_LINES || error->last_line < source->ready_line ||
        rule->waits || rule->is_routine)
        return;
    log->ends_on_an_error = true;
    log->ends_on_a_sure_error |=
        source->health.is_shown && error->statement.is_from_nccl && rule->weight == WEIGHT_WARNING;
}

void pending_settle(struct log_source *source)
{
    struct job_log *log = source->log;
    struct pending *pending = &source->pending;
    for (size_t i = 0; i < pending->count; i++) {
        struct statement *statement = &pending->errors[i].statement;
        const char *text = pending->errors[i].text;
        if (statement->sighting->rule->waits &&
            log->line_count - pending->last_wait_line > LAST_LINES)
            continue;
        if (is_outlived(pending, &pending->errors[i]))
            continue;
        log->ends_on_a_wait |= statement->sighting->rule->waits &&
                               (pending->wait_count > 1 || statement->sighting->rule->is_grave);
        note_last_error(source, &pending->errors[i]);
        /* The program printed the bare message itself, and later ended NCCL in order. */
        if (statement->proof == PROOF_FAILURE && !statement->is_exception &&
            source->teardown_line > statement->moment.order && !speaks_of_failure(text))
            statement->proof = PROOF_UNLESS_ENDED_WELL;
        statement_record(source, statement, text);
    }
    log->pending_count -= pending->count;
    pending_release(pending);
}

void pending_release(struct pending *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        free(pending->errors[i].text);
    free(pending->errors);
    *pending = (struct pending){0};
}
