/*
 * Tells an error that ended a Python program from one that it caught and printed, as a search for
 * the largest batch does. Only the lines that follow can tell, so the error waits for them.
 */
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
