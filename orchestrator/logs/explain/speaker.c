/* Who wrote a line, from the prefixes of NCCL, nccl-tests, Open MPI and PyTorch. */
#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

#define DIGITS "0123456789"

enum {
    MAX_ORIGIN = 256
};

static size_t name_size(const char *text)
{
    size_t size = 0;
    while (size < WORD_SIZE - 1 && is_in_name(text[size]))
        size++;
    return size;
}

/* The start of the ":DIGITS" that ends at `end`, or NULL. */
static const char *before_number(const char *text, const char *end)
{
    const char *at = end;
    while (at && at > text && isdigit((unsigned char)at[-1]))
        at--;
    return at && at < end && at > text && at[-1] == ':' ? at - 1 : NULL;
}

/* "0.3364node1", which is no address. */
static bool starts_with_fraction(const char *name)
{
    size_t size = strspn(name, ".0123456789");
    const char *dot = memchr(name, '.', size);
    return dot && name[size] && dot == memrchr(name, '.', size);
}

/* A line that cuts a row of a table, or a step's loss, has that figure glued to its host's name. */
static int name_after_figure(struct job_log *log, const char *name)
{
    size_t figure = strspn(name, "-+.0123456789eA");
    /* Or its type or operation. */
    figure += figure ? 0 : strnlen(name, strlen("bfloat16"));
    for (size_t skipped = 0; skipped <= figure; skipped++) {
        int known = name_find(log->job, name + skipped);
        if (known != NOBODY)
            return known;
    }
    return isalpha((unsigned char)*name) ? name_add_spoken(log->job, name) : NOBODY;
}

/* "HOST:PID", where `end` is the colon, or NULL. */
static int read_nccl_host(struct log_source *source, const char *text, const char *end)
{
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
    bool is_in_row = start > first && (isdigit((unsigned char)*first) || *first == 'N' ||
                                       starts_with_fraction(name));
    return is_in_row ? name_after_figure(log, name) : name_add_spoken(log->job, name);
}

static void note_speaker(struct log_source *source, const struct speech *speech)
{
    rank_place(source->log->job, speech->rank, speech->host, 1);
    task_place(source->log, speech->task, speech->host);
    source_add_speaker(source, speech->host);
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
    /* One process of a launcher's, such as torchrun, may run several ranks. */
    if (source->rank >= 0 && prefix->is_pytorch_rank && prefix->rank != source->rank)
        source->rank = NOBODY;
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

/* NCCL before 2.3, and its forks for other GPUs, write "HOST:PID:THREAD [0] FILE:LINE WARN ". */
static const char *find_bare_warning(const char *text)
{
    const char *word = line_find(text, " WARN ");
    const char *bracket = word ? find_device(text, (size_t)(word - text)) : NULL;
    if (!bracket || bracket == text || !isdigit((unsigned char)bracket[1]))
        return NULL;
    /* A clock has that shape too, with only digits before it. */
    const char *end = before_number(text, before_number(text, bracket - 1));
    const char *start = end;
    while (start && start > text && is_in_name(start[-1]))
        start--;
    return end && start + strspn(start, DIGITS "-T") < end ? word + 1 : NULL;
}

/* Returns the level's word. Output that is cut short can leave INFO and WARN on one line. */
static const char *find_level(const char *text, enum nccl_level *level)
{
    const char *nccl = line_find(text, "NCCL ");
    const char *mark = NULL;
    /* Our own summary of a job quotes each rank's last line. */
    if (nccl && line_starts_with(text, "nccl-orchestrate: rank "))
        return NULL;
    if (nccl && (mark = line_find(nccl, "NCCL WARN ")))
        *level = NCCL_WARN;
    else if (nccl && (mark = line_find(nccl, "NCCL INFO ")))
        *level = NCCL_INFO;
    else if (nccl &&
             ((mark = line_find(nccl, "NCCL ATTN ")) || (mark = line_find(nccl, "NCCL DIAG "))))
        *level = NCCL_REMARK;
    if (mark)
        return mark + strlen("NCCL ");
    if ((mark = find_bare_warning(text)))
        *level = NCCL_WARN;
    return mark;
}

/* "HOST:PID:THREAD [DEVICE] FILE:LINE NCCL WARN ", or only "HOST:PID NCCL DIAG ". */
static void read_nccl_prefix(struct log_source *source, const char *text, const char *mark,
                             struct speech *speech)
{
    size_t reach = mark - text < MAX_ORIGIN ? (size_t)(mark - text) : MAX_ORIGIN;
    bool is_diagnosis = *mark == 'D';
    const char *bracket = is_diagnosis ? NULL : find_device(mark - reach, reach);
    const char *end =
        is_diagnosis && reach > strlen("NCCL ") ? before_number(text, mark - strlen(" NCCL "))
        : bracket && bracket > text ? before_number(text, before_number(text, bracket - 1))
                                    : NULL;
    speech->message = mark + strlen("WARN ");
    speech->origin = speech->level == NCCL_INFO ? telling_part(speech->message)
                     : bracket                  ? bracket
                                                : text;
    speech->host = read_nccl_host(source, text, end);
    for (const char *at = end; at && isdigit((unsigned char)*++at);)
        speech->pid = speech->pid * 10 + (uint32_t)(*at - '0');
}

/* Other commands may show another host's output. */
static bool runs_locally(const char *command)
{
    static const char *const local[] = {" python", " torchrun ", " nvidia-smi", " dmesg", " ./"};
    static const char *const remote[] = {"mpirun", "mpiexec", "srun ", "ssh ", ".sh", "horovodrun"};
    bool is_local = false;
    for (size_t i = 0; i < COUNT_OF(local); i++)
        is_local |= strstr(command, local[i]) != NULL;
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        is_local &= !strstr(command, remote[i]);
    return is_local;
}

/* "USER@HOST:~$ COMMAND" in a pasted session. */
static void read_prompt(struct log_source *source, const char *text)
{
    const char *at = strchr(text, '@');
    size_t size = at && at > text && is_in_name(at[-1]) ? name_size(++at) : 0;
    const char *sign = size && at[size] && strchr(": ]", at[size]) ? strpbrk(at, "$#%") : NULL;
    if (!sign || sign[1] != ' ' || sign - text > MAX_LEAD)
        return;
    AUTO_FREE char *name = xstrndup(at, size);
    source->prompt_host = runs_locally(sign) ? name_add_spoken(source->log->job, name) : NOBODY;
}

/* Pasting may join lines, and Python's error then stands behind an INFO line. */
static bool hides_exception(const char *info)
{
    const char *error = line_find(info, "Error: ");
    return error && error > info && isalpha((unsigned char)error[-1]);
}

struct speech speech_read(struct log_source *source, const struct log_line *line)
{
    const char *text = line->text;
    struct job_model *job = source->log->job;
    struct speech speech = {NCCL_NONE, text, text, NOBODY,
                            .rank = rank_of_line(source, &line->prefix)};
    speech.task = source->rank >= 0 ? NOBODY : line->prefix.task;
    /* mpirun may put another task's output, with its tag, into this one's line. */
    if (speech.task != NOBODY && line_find(text, "]<std"))
        speech.task = NOBODY;
    const char *mark = find_level(text, &speech.level);
    if (mark)
        read_nccl_prefix(source, text, mark, &speech);
    else
        read_prompt(source, text);
    if (speech.host == NOBODY)
        speech.host = source->host;
    if (speech.host == NOBODY && *line->prefix.host)
        speech.host = name_add_spoken(job, line->prefix.host);
    else if (speech.host != source->host && *line->prefix.host)
        name_add_alias(job, line->prefix.host, speech.host);
    if (mark)
        note_speaker(source, &speech);
    if (speech.level == NCCL_INFO && hides_exception(speech.message))
        speech = (struct speech){NCCL_NONE,   speech.message, speech.message, speech.host,
                                 speech.rank, speech.task,    speech.pid};
    bool is_sure = line->prefix.is_pytorch_rank && source->host != NOBODY;
    if (speech.rank >= 0 && !mark) {
        rank_place(job, speech.rank, line->prefix.is_pytorch_rank ? speech.host : NOBODY,
                   is_sure ? SURELY : 1);
        source_add_rank(source, speech.rank);
    }
    return speech;
}

/* Open MPI's "[HOST:PID]", or "[HOST:PID  :THREAD" of UCX and its kin; no time, no "[x.py:7]". */
static bool read_bracketed_host(const char *text, struct phrase_match *match)
{
    char *name = match->words[CAPTURE_HOST];
    const char *start = line_past_worker(text);
    for (const char *at = text; (at = strchr(at, '[')) && at++ - text < MAX_LEAD;) {
        size_t size = name_size(at);
        size_t digits = at[size] == ':' ? strspn(at + size + 1, DIGITS) : 0;
        bool is_mvapich = line_starts_with(at + size, ":mpi_rank_");
        if (!(digits || is_mvapich) || strspn(at, DIGITS "-T") == size)
            continue;
        const char *end = at + size + 1 + digits;
        const char *colon = end + strspn(end, " ");
        bool has_thread = *colon == ':' && (colon > end || isdigit((unsigned char)colon[1]));
        *(char *)mempcpy(name, at, size) = '\0';
        if ((has_thread || is_mvapich || (*end == ']' && at == start + 1)) &&
            !name_is_of_code(name, size))
            return true;
    }
    return false;
}

/* Where other loggers and messages name the host that they come from. The first that fits. */
static bool read_named_host(const char *text, struct phrase_match *match)
{
    static const char *const forms[] = {
        ".. {host} pid ",             /* nccl-tests */
        "nccl-bench: {host}: cannot", /* ours */
        "pid=*, ip={host}",           /* Ray */
        "ank {id}, node {host},",     /* Megatron */
        "][{host}][[",                /* Open MPI's transports */
        "[{host}][[",
        "[proxy:*@{host}]", /* Hydra, of MPICH and Intel MPI */
        "[bstrap:*@{host}]",
        "] [{host}] - Abort(",        /* Cray's MPICH */
        "error: {host} [{id}] pmixp", /* Slurm's PMIx */
        ": {host} [{id}]: pmixp",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (phrase_find(forms[i], text, match))
            return true;
    return false;
}

/* By those forms, by brackets, or by "HOST: Test NCCL failure". */
static int read_other_host(struct job_log *log, struct speech *speech)
{
    const char *text = speech->message;
    const char *test = strstr(text, ": Test ");
    struct phrase_match match = {0};
    if (read_named_host(text, &match) || (!test && read_bracketed_host(text, &match)))
        return name_add_spoken(log->job, match.words[CAPTURE_HOST]);
    const char *start = test;
    while (start && start > text && is_in_name(start[-1]))
        start--;
    if (start == test)
        return NOBODY;
    AUTO_FREE char *name = xstrndup(start, (size_t)(test - start) % WORD_SIZE);
    speech->message = test + strlen(": ");
    return start > text ? name_after_figure(log, name) : name_add_spoken(log->job, name);
}

void speech_place(struct log_source *source, struct speech *speech)
{
    struct phrase_match match = {0};
    uint64_t rank;
    if (speech->host == NOBODY)
        speech->host = task_host(source->log, speech->task);
    if (speech->rank < 0 &&
        (phrase_find("[rank{rank}]", speech->origin, &match) ||
         phrase_find("Rank {rank}]", speech->origin, &match) ||
         phrase_find(" rank={rank} pid=", speech->origin, &match) ||
         phrase_find("(Worker_TP{rank} pid=", speech->origin, &match)) &&
        text_to_number(match.words[CAPTURE_RANK], INT32_MAX, &rank))
        speech->rank = (int)rank;
    int host = speech->level == NCCL_NONE ? read_other_host(source->log, speech) : NOBODY;
    if (host != NOBODY && source->host == NOBODY)
        speech->host = host;
    if (host != NOBODY || speech->rank >= 0)
        note_speaker(source, speech);
    if (speech->host == NOBODY && source->last_speaker == NOBODY)
        speech->host = source->prompt_host;
    source_add_rank(source, speech->rank);
}
