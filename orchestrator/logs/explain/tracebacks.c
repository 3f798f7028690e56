/* Python's tracebacks: which line is the exception, and what its last frame says of it. */
#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

enum {
    FRAME_LINES = 4,     /* from a frame to what follows it, past its source and its marks */
    IGNORED_LINES = 200, /* of a traceback that Python goes on after */
};

static size_t name_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '.' || text[size] == '_')
        size++;
    return size;
}

static bool name_ends_with(const char *name, size_t size, const char *end)
{
    return size >= strlen(end) && memcmp(name + size - strlen(end), end, strlen(end)) == 0;
}

static bool starts_with_exception(const char *text)
{
    size_t size = name_size(text);
    /* Its repr is RuntimeError('...'). */
    if (text[size] && text[size] != ':' && !line_starts_with(text + size, "('"))
        return false;
    return (size > strlen("Error") && name_ends_with(text, size, "Error")) ||
           name_ends_with(text, size, "Exception");
}

/* "StopIteration", "subprocess.TimeoutExpired: " or "socket.gaierror: ", but not "Epoch: ". */
static bool starts_with_class(const char *text)
{
    size_t size = name_size(text);
    if (!size || (text[size] && !line_starts_with(text + size, ": ")) ||
        name_ends_with(text, size, "Warning"))
        return false;
    const char *dot = memrchr(text, '.', size);
    if (dot)
        return isupper((unsigned char)dot[1]) || name_ends_with(text, size, "error") ||
               name_ends_with(text, size, ".timeout");
    for (size_t i = 2; i < size && isupper((unsigned char)*text); i++)
        if (islower((unsigned char)text[i - 1]) && isupper((unsigned char)text[i]))
            return true;
    return false;
}

bool traceback_is_open(const struct log_source *source)
{
    uint64_t frame = source->traceback.frame_line;
    return frame && source->log->line_count - frame <= FRAME_LINES;
}

/* It stands as far left of its frames' "File" as they are indented, whatever leads the lines. */
static const char *find_below_frame(const struct log_source *source, const char *text)
{
    size_t lead = source->traceback.lead;
    if (!traceback_is_open(source) || strnlen(text, lead + 1) <= lead ||
        (lead && name_size(text + lead - 1)))
        return NULL;
    return starts_with_exception(text + lead) || starts_with_class(text + lead) ? text + lead
                                                                                : NULL;
}

/* Behind a logger's "[...] " or "(...) ", a label such as "stderr: ", or its level of error. */
static const char *find_behind_lead(const char *text)
{
    for (const char *at = text; *at; at += strcspn(at, "])")) {
        at += strspn(at, "]):|` \t");
        if (starts_with_exception(at))
            return at;
    }
    const char *label = strchr(text + strspn(text, " "), ' ');
    if (label && label[-1] == ':' && starts_with_exception(label + 1))
        return label + 1;
    for (const char *at = strstr(text, "ERROR"); at && (at = strchr(at, ' '));)
        if (starts_with_exception(++at) && at[name_size(at)])
            return at;
    return NULL;
}

const char *traceback_find_exception(const struct log_source *source, const char *text)
{
    const char *exception = find_below_frame(source, text);
    return exception ? exception : find_behind_lead(text);
}

void traceback_ignore_next(struct log_source *source)
{
    source->traceback.ignored_line = source->log->line_count;
}

bool traceback_end(struct log_source *source)
{
    struct traceback *traceback = &source->traceback;
    uint64_t ignored = traceback->ignored_line;
    traceback->frame_line = traceback->start_line = traceback->ignored_line = 0;
    return !ignored || source->log->line_count - ignored > IGNORED_LINES;
}

void traceback_start(struct log_source *source, const struct speech *speech, uint64_t number)
{
    struct traceback *traceback = &source->traceback;
    traceback->start_line = source->log->line_count;
    traceback->number = number;
    traceback->host = speech->host;
    traceback->rank = speech->rank;
    traceback->work = source->health.work;
}

void traceback_read_frame(struct log_source *source, const struct speech *speech, uint64_t number,
                          const char *function)
{
    struct traceback *traceback = &source->traceback;
    if (!traceback->start_line && !traceback_is_open(source))
        traceback->number = number;
    traceback->work = source->health.work;
    const char *file = strstr(speech->message, "File \"");
    size_t lead = file ? (size_t)(file - speech->message) : 0;
    bool is_indented = lead >= 2 && line_starts_with(file - 2, "  ");
    free(traceback->function);
    traceback->function = xstrdup(function);
    traceback->host = speech->host;
    traceback->rank = speech->rank;
    traceback->lead = is_indented ? lead - 2 : lead;
    traceback->frame_line = source->log->line_count;
}

bool traceback_is_in_store(const struct log_source *source)
{
    static const char *const functions[] = {"_create_c10d_store",      "_env_rendezvous_handler",
                                            "_tcp_rendezvous_handler", "_create_tcp_store",
                                            "_store_based_barrier",    "_call_store"};
    const char *function = traceback_is_open(source) ? source->traceback.function : NULL;
    for (size_t i = 0; function && i < COUNT_OF(functions); i++)
        if (strcmp(function, functions[i]) == 0)
            return true;
    return false;
}

bool exception_only_passes_on(const char *exception)
{
    static const char *const names[] = {"EOFError", "queue.Empty", "CancelledError",
                                        "GeneratorExit"};
    size_t size = name_size(exception);
    if (line_starts_with(exception, "SystemExit"))
        return true;
    if (exception[size + strspn(exception + size, ": ")])
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name_ends_with(exception, size, names[i]))
            return true;
    return line_starts_with(exception, "Exception");
}

void traceback_settle(struct log_source *source)
{
    struct job_log *log = source->log;
    const struct traceback *traceback = &source->traceback;
    uint64_t start = traceback->start_line;
    uint64_t last = traceback->frame_line > start ? traceback->frame_line : start;
    if (!last || log->line_count - last > LAST_LINES || traceback->ignored_line ||
        traceback->work != source->health.work)
        return;
    bool is_uncaught =
        start && traceback_is_open(source) && source->pending.outermost_frame_line >= start;
    struct statement statement = {
        sighting_of_topic(log,
                          traceback_is_in_store(source) ? TOPIC_RENDEZVOUS : TOPIC_CUT_TRACEBACK),
        {traceback->host, traceback->rank, NOBODY, 0, source},
        {source, start ? start : last, 0},
        traceback->number,
        .proof = is_uncaught ? PROOF_FAILURE : PROOF_NONE,
    };
    AUTO_FREE char *text = start || !traceback->function
                               ? xstrdup(TRACEBACK_START)
                               : xformat("File ..., in %s", traceback->function);
    statement_record(source, &statement, text);
    log->ends_on_an_error = true;
    log->ends_on_a_sure_error |= start && source->health.is_shown;
}
