/* Who wrote a line, from the prefixes of NCCL, nccl-tests, Open MPI and PyTorch. */
#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

enum {
    MAX_ORIGIN = 256
};

/* The start of the ":DIGITS" that ends at `end`, or NULL. */
static const char *before_number(const char *text, const char *end)
{
    const char *at = end;
    while (at && at > text && isdigit((unsigned char)at[-1]))
        at--;
    return at && at < end && at > text && at[-1] == ':' ? at - 1 : NULL;
}

/* A line that cuts a row of a table has the row's last figure glued to its host's name. */
static int name_after_figure(struct job_log *log, const char *name)
{
    size_t figure = strspn(name, "-+.0123456789eA");
    for (size_t skipped = 0; skipped <= figure; skipped++) {
        int known = name_find(log->job, name + skipped);
        if (known != NOBODY)
            return known;
    }
    return isalpha((unsigned char)*name) ? name_add_spoken(log->job, name) : NOBODY;
}

/* "HOST:PID:THREAD [DEVICE] ", where `bracket` is that of the device. */
static int read_nccl_host(struct log_source *source, const char *text, const char *bracket)
{
    const char *end = bracket > text ? before_number(text, before_number(text, bracket - 1)) : NULL;
    const char *start = end;
    while (start && start > text && is_in_name(start[-1]) && end - start < WORD_SIZE - 1)
        start--;
    if (!end)
        return NOBODY;
    /* People take their hosts' names out before they share a log. */
    char name[WORD_SIZE] = "unnamed";
    if (start < end)
        *(char *)mempcpy(name, start, (size_t)(end - start)) = '\0';
    struct job_log *log = source->log;
    if (source->host != NOBODY) {
        if (source->last_speaker == NOBODY && start == text)
            name_add_alias(log->job, name, source->host);
        return source->host;
    }
    const char *first = text + strspn(text, " \t");
    bool is_in_row = start > first && (isdigit((unsigned char)*first) || *first == 'N');
    return is_in_row ? name_after_figure(log, name) : name_add_spoken(log->job, name);
}

static void note_speaker(struct log_source *source, const struct speech *speech)
{
    rank_place(source->log->job, speech->rank, speech->host, 1);
    task_place(source->log, speech->task, speech->host);
    if (speech->host == NOBODY)
        return;
    source->log->job->names[speech->host].has_spoken = true;
    if (source->last_speaker != NOBODY && source->last_speaker != speech->host)
        source->has_many_speakers = true;
    source->last_speaker = speech->host;
}

/* The last "[" that follows a digit and a space. */
static const char *find_device(const char *text, size_t size)
{
    const char *bracket;
    while ((bracket = memrchr(text, '[', size)) && (size = (size_t)(bracket - text)) >= 2 &&
           !(bracket[-1] == ' ' && isdigit((unsigned char)bracket[-2])))
        continue;
    return bracket;
}

static int rank_of_line(struct log_source *source, const struct log_prefix *prefix)
{
    if (source->rank >= 0)
        return source->rank;
    source->log->has_wide_tasks |= prefix->task >= 0 && prefix->task != prefix->rank;
    return source->log->has_wide_tasks && !prefix->is_pytorch_rank ? NOBODY : prefix->rank;
}

const char *channel_path(const char *numbers)
{
    const char *via = line_find(numbers, " via ");
    return via && !memchr(numbers, 'N', (size_t)(via - numbers)) ? via : NULL;
}

static const char *telling_part(const char *info)
{
    const char *path =
        line_starts_with(info, CHANNEL_START) ? channel_path(info + strlen(CHANNEL_START)) : NULL;
    return path ? path : info;
}

struct speech speech_read(struct log_source *source, const struct log_line *line)
{
    const char *text = line->text;
    struct speech speech = {NCCL_NONE,
                            text,
                            text,
                            NOBODY,
                            rank_of_line(source, &line->prefix),
                            source->rank >= 0 ? NOBODY : line->prefix.task};
    /* mpirun may put another task's output, with its tag, into this one's line. */
    if (speech.task != NOBODY && line_find(text, "]<std"))
        speech.task = NOBODY;
    /* Output that is cut short can leave an INFO line and a warning on one line. */
    const char *nccl = line_find(text, "NCCL ");
    const char *warning = nccl ? line_find(nccl, "NCCL WARN ") : NULL;
    const char *mark = nccl && !warning ? line_find(nccl, "NCCL INFO ") : warning;
    speech.level = warning ? NCCL_WARN : mark ? NCCL_INFO : NCCL_NONE;
    if (mark) {
        size_t reach = mark - text < MAX_ORIGIN ? (size_t)(mark - text) : MAX_ORIGIN;
        const char *bracket = find_device(mark - reach, reach);
        speech.message = mark + strlen("NCCL WARN ");
        speech.origin = speech.level == NCCL_INFO ? telling_part(speech.message)
                        : bracket                 ? bracket
                                                  : text;
        speech.host = bracket ? read_nccl_host(source, text, bracket) : NOBODY;
    }
    if (speech.host == NOBODY)
        speech.host = source->host;
    if (speech.host == NOBODY && *line->prefix.host)
        speech.host = name_add_spoken(source->log->job, line->prefix.host);
    else if (speech.host != source->host && *line->prefix.host)
        name_add_alias(source->log->job, line->prefix.host, speech.host);
    if (mark)
        note_speaker(source, &speech);
    else
        rank_place(source->log->job, speech.rank, NOBODY, 0);
    return speech;
}

/* "HOST: Test NCCL failure", " .. HOST pid 7: Test failure", and Open MPI's "[HOST:PID] ". */
static int read_other_host(struct job_log *log, struct speech *speech)
{
    const char *text = speech->message;
    const char *test = strstr(text, ": Test ");
    struct phrase_match match = {0};
    if (phrase_find(".. {host} pid ", text, &match) ||
        phrase_find("nccl-bench: {host}: cannot", text, &match) ||
        phrase_find("][{host}][[", text, &match) || phrase_find("[{host}][[", text, &match))
        return name_add_spoken(log->job, match.words[CAPTURE_HOST]);
    const char *end = test;
    if (!test && *text == '[')
        end = before_number(text, strchr(text, ']'));
    const char *start = end;
    while (start && start > text && is_in_name(start[-1]))
        start--;
    if (start == end || (!test && start != text + 1))
        return NOBODY;
    AUTO_FREE char *name = xstrndup(start, (size_t)(end - start) % WORD_SIZE);
    int host =
        test && start > text ? name_after_figure(log, name) : name_add_spoken(log->job, name);
    speech->message = test ? test + strlen(": ") : text;
    return host;
}

void speech_place(struct log_source *source, struct speech *speech)
{
    struct phrase_match match = {0};
    uint64_t rank;
    if (speech->host == NOBODY)
        speech->host = task_host(source->log, speech->task);
    if (speech->rank < 0 &&
        (phrase_find("[rank{rank}]", speech->origin, &match) ||
         phrase_find("Rank {rank}]", speech->origin, &match)) &&
        text_to_number(match.words[CAPTURE_RANK], INT32_MAX, &rank))
        speech->rank = (int)rank;
    int host = speech->level == NCCL_NONE ? read_other_host(source->log, speech) : NOBODY;
    if (host != NOBODY && source->host == NOBODY)
        speech->host = host;
    if (host != NOBODY || speech->rank >= 0)
        note_speaker(source, speech);
}
