/*
 * JSON is read key by key, as text is line by line: a large job's is huge, and 2.28 leaves out a
 * comma. Of each reply, only the processes that stand out are kept.
 */
#include "logs/ras.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../phrases.h"
#include "common/name_table.h"
#include "common/string_list.h"
#include "common/text.h"

enum {
    MAX_PROCESSES = 1 << 16, /* in each list */
    MAX_TABLE_ROWS = 256,
    MAX_STRAY_LINES = 200,
    HOST_SIZE = 48,
    KINDS = 8, /* of collectives */
    KEY_SIZE = 48,
};

struct process {
    int rank; /* in the job, or -1 */
    uint32_t pid;
    char host[HOST_SIZE];
    int64_t count; /* of its launches */
    int64_t usual; /* of most other ranks */
    uint64_t size; /* of its communicator; 0: unknown */
};

struct processes {
    struct process *items;
    size_t count;
};

struct reply {
    struct processes missing;
    struct processes odd;
    uint64_t launches; /* the sum of all counts that it gives */
    uint64_t ranks;    /* in the job; 0: unknown */
    bool is_whole;     /* it got as far as the communicators */
    bool has_all_errors;
    bool is_incomplete; /* it may not list those that it misses */
};

struct ras_reader {
    enum ras_timing timing;
    bool has_heard_all;
    struct reply reply;
    struct reply before;
    struct processes fewest_missing;
    bool is_json;
    size_t stray_lines;
    uint64_t table[MAX_TABLE_ROWS]; /* the size of each group's communicators */
    uint64_t size;                  /* of the communicator at hand */
    bool lists_missing;

    /* Its ranks. In text only the few are listed, under the count that they have. */
    struct processes listed;
    int64_t count;
    int64_t usual;
    uint64_t usual_ranks;
};

static void reply_release(struct reply *reply)
{
    free(reply->missing.items);
    free(reply->odd.items);
    *reply = (struct reply){0};
}

struct ras_reader *ras_reader_create(enum ras_timing timing)
{
    struct ras_reader *reader = xcalloc(1, sizeof(*reader));
    reader->timing = timing;
    reader->count = -1;
    return reader;
}

void ras_reader_destroy(struct ras_reader *reader)
{
    if (!reader)
        return;
    reply_release(&reader->reply);
    reply_release(&reader->before);
    free(reader->fewest_missing.items);
    free(reader->listed.items);
    free(reader);
}

static void add(struct processes *list, const struct process *process)
{
    if (list->count < MAX_PROCESSES)
        *APPEND(list->items, list->count) = *process;
}

static int64_t read_count(const char *text)
{
    int64_t count = strtoll(text, NULL, 10);
    return count < 0 || count > INT64_MAX / KINDS / MAX_PROCESSES ? 0 : count;
}

/* Of two counts that as many ranks have, the lower holds up the higher. */
static void count_ranks(struct ras_reader *reader, uint64_t ranks, int64_t count)
{
    reader->reply.launches += ranks * (uint64_t)count;
    if (ranks > reader->usual_ranks || (ranks == reader->usual_ranks && count > reader->usual)) {
        reader->usual = count;
        reader->usual_ranks = ranks;
    }
}

static int compare_counts(const void *left, const void *right)
{
    const struct process *first = left;
    const struct process *second = right;
    return (first->count > second->count) - (first->count < second->count);
}

static void end_counts(struct ras_reader *reader)
{
    struct processes *listed = &reader->listed;
    if (reader->is_json && listed->count)
        qsort(listed->items, listed->count, sizeof(*listed->items), compare_counts);
    for (size_t first = 0, end = 0; reader->is_json && first < listed->count; first = end) {
        while (end < listed->count && listed->items[end].count == listed->items[first].count)
            end++;
        count_ranks(reader, end - first, listed->items[first].count);
    }
    for (size_t i = 0; i < listed->count; i++) {
        listed->items[i].usual = reader->usual;
        if (listed->items[i].count != reader->usual)
            add(&reader->reply.odd, &listed->items[i]);
    }
    free(listed->items);
    *listed = (struct processes){0};
    reader->usual_ranks = 0;
    reader->count = -1;
}

/* Ranks count within their communicator, and only the largest is the job's own. */
static void forget_local_ranks(const struct reply *reply, struct processes *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].size && list->items[i].size < reply->ranks)
            list->items[i].rank = -1;
}

static void end_reply(struct ras_reader *reader)
{
    struct reply *reply = &reader->reply;
    end_counts(reader);
    forget_local_ranks(reply, &reply->missing);
    forget_local_ranks(reply, &reply->odd);
    reply->is_incomplete |= reply->missing.count > 0;
    if (reply->is_incomplete && reader->has_heard_all && reader->timing == RAS_AT_ONCE)
        reply_release(reply);
    bool hears_all = TAKE(reply->has_all_errors) && reply->is_whole && !reply->is_incomplete;
    bool misses_fewest =
        reply->missing.count &&
        (!reader->fewest_missing.count || reply->missing.count <= reader->fewest_missing.count);
    reader->has_heard_all |= hears_all;
    if (hears_all || misses_fewest) {
        free(reader->fewest_missing.items);
        reader->fewest_missing = TAKE(reply->missing);
    }
}

static void start_reply(struct ras_reader *reader, bool is_json)
{
    end_reply(reader);
    if (reader->reply.is_whole) {
        reply_release(&reader->before);
        reader->before = TAKE(reader->reply);
    }
    memset(reader->table, 0, sizeof(reader->table));
    reader->is_json = is_json;
    reader->size = 0;
    reader->lists_missing = false;
}

static void set_size(struct ras_reader *reader, uint64_t size)
{
    reader->size = size;
    reader->reply.ranks = size > reader->reply.ranks ? size : reader->reply.ranks;
    reader->reply.is_whole = true;
}

static void read_json_value(struct ras_reader *reader, const char *key, const char *value)
{
    struct processes *list = reader->lists_missing ? &reader->reply.missing : &reader->listed;
    struct process *last = list->count ? &list->items[list->count - 1] : NULL;
    int64_t number = read_count(value);
    if (strcmp(key, "size") == 0 || strcmp(key, "missing_ranks") == 0) {
        end_counts(reader);
        reader->lists_missing = *key == 'm';
        set_size(reader, *key == 'm' ? reader->size : (uint64_t)number);
    } else if (strcmp(key, "rank") == 0) {
        add(list, &(struct process){.rank = (int)(number % INT32_MAX), .size = reader->size});
    } else if (last && strcmp(key, "host") == 0 && *value == '"') {
        snprintf(last->host, sizeof(last->host), "%.*s", (int)strcspn(value + 1, "\""), value + 1);
    } else if (last && strcmp(key, "pid") == 0) {
        last->pid = (uint32_t)number;
    } else if (last && *key >= 'A' && *key <= 'Z' && last->count < INT64_MAX / MAX_PROCESSES / 2) {
        last->count += number; /* "AllReduce", and the other kinds */
    } else if (strcmp(key, "timeouts_count") == 0) {
        reader->reply.has_all_errors = true;
        reader->stray_lines = MAX_STRAY_LINES;
    }
}

static void read_json(struct ras_reader *reader, const char *line)
{
    for (const char *end; (line = strchr(line, '"')) && (end = strchr(line + 1, '"'));
         line = end + 1) {
        char key[KEY_SIZE];
        if (end[1] != ':' || end - line > KEY_SIZE)
            continue;
        *(char *)mempcpy(key, line + 1, (size_t)(end - line - 1)) = '\0';
        reader->stray_lines = 0;
        if (strcmp(key, "communicators") == 0)
            start_reply(reader, true);
        else if (reader->is_json)
            read_json_value(reader, key, end + 2 + strspn(end + 2, " "));
    }
}

/* "0  1  4  8  32  32  RUNNING  OK": the fifth is the size, and the fourth may be a range. */
static bool read_table_row(struct ras_reader *reader, const char *line)
{
    AUTO(string_list) cells = {0};
    uint64_t group;
    uint64_t size;
    text_split(line, " ", &cells);
    if (cells.count != 8 || !text_to_number(cells.items[0], MAX_TABLE_ROWS - 1, &group) ||
        !text_to_number(cells.items[4], INT32_MAX, &size) || *cells.items[6] < 'A')
        return false;
    reader->table[group] = size;
    set_size(reader, size);
    return true;
}

static bool read_heading(struct ras_reader *reader, const char *line)
{
    bool lists_missing = text_ends_with(line, "INCOMPLETE") || strcmp(line, "DEAD") == 0;
    if (!lists_missing && !text_ends_with(line, ") MISMATCH") && !text_ends_with(line, ") ERROR") &&
        !text_starts_with(line, "Communicator ranks have different"))
        return false;
    end_counts(reader);
    reader->lists_missing = lists_missing;
    reader->reply.is_incomplete |= lists_missing;
    if (*line != 'C') {
        size_t group = *line == '#' ? strtoul(line + 1, NULL, 10) : SIZE_MAX;
        set_size(reader, group < MAX_TABLE_ROWS ? reader->table[group] : 0);
    }
    return true;
}

static bool read_process(struct ras_reader *reader, const char *line)
{
    struct phrase_match match = {0};
    bool has_rank = text_starts_with(line, "Rank ");
    bool is_placed = phrase_find("rocess {value} on node {host}", line, &match);
    if (!has_rank && !(is_placed && strstr(line, " managing GPU")))
        return false;
    struct process process = {
        .rank = has_rank ? (int)(read_count(line + strlen("Rank ")) % INT32_MAX) : -1,
        .pid = (uint32_t)read_count(match.words[CAPTURE_VALUE]),
        .count = reader->count,
        .size = reader->size};
    snprintf(process.host, sizeof(process.host), "%.*s", HOST_SIZE - 1, match.words[CAPTURE_HOST]);
    if (!has_rank || (reader->lists_missing && strstr(line, " -- ")))
        add(&reader->reply.missing, &process);
    else if (reader->count >= 0 && strstr(line, " -- "))
        add(&reader->listed, &process);
    return true;
}

/* "31 ranks have launched up to operation 7", "Rank 2 has not launched any operations -- ..." */
static bool read_launches(struct ras_reader *reader, const char *line)
{
    const char *count = strstr(line, " launched up to operation ");
    if (!count && !strstr(line, " not launched any operations"))
        return false;
    reader->count = count ? read_count(count + strlen(" launched up to operation ")) : 0;
    reader->lists_missing = false;
    reader->reply.is_whole = true;
    count_ranks(reader, *line == 'R' ? 1 : (uint64_t)read_count(line), reader->count);
    return true;
}

static bool read_text(struct ras_reader *reader, const char *line)
{
    if (strcmp(line, "Job summary") == 0) {
        start_reply(reader, false);
        return true;
    }
    reader->reply.has_all_errors |= strcmp(line, "Warnings") == 0;
    bool has_launches = read_launches(reader, line);
    return read_process(reader, line) || has_launches || read_heading(reader, line) ||
           read_table_row(reader, line);
}

bool ras_reader_take(struct ras_reader *reader, const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    const char *text = text_trim(copy);
    reader->stray_lines++;
    if (strstr(text, "\":"))
        read_json(reader, text);
    else if (read_text(reader, text))
        reader->stray_lines = 0;
    return reader->stray_lines < MAX_STRAY_LINES;
}

void ras_reader_take_text(struct ras_reader *reader, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        AUTO_FREE char *line = xstrndup(text, size);
        ras_reader_take(reader, line);
        text += size + (text[size] != '\0');
    }
}

static struct who who_is(const struct process *process)
{
    return (struct who){process->rank, *process->host ? process->host : NULL, process->pid};
}

static void key_of(const struct process *process, bool with_count, char *key, size_t size)
{
    snprintf(key, size, "%s %u %d %" PRId64, process->host, process->pid,
             process->pid ? 0 : process->rank, with_count ? process->count : 0);
}

/* A process is listed for the job and again for each communicator, of which one has its rank. */
static void note_missing(const struct processes *missing, struct job_model *job)
{
    struct name_table noted = {0};
    for (size_t i = 0; i < missing->count * 2; i++) {
        const struct process *process =
            &missing->items[i < missing->count ? i : i - missing->count];
        char key[HOST_SIZE * 2];
        size_t unused = 0;
        key_of(process, false, key, sizeof(key));
        if ((process->rank >= 0) != (i < missing->count) || !name_table_add(&noted, key, &unused))
            continue;
        AUTO_FREE char *evidence =
            process->pid ? xformat("its reply lacks process %u on %s", process->pid, process->host)
                         : NULL;
        job_model_note(job, who_is(process), SIGN_UNRESPONSIVE, 0, evidence);
    }
    name_table_release(&noted, NULL);
}

static void note_odd(const struct process *process, bool is_repeated, struct job_model *job)
{
    AUTO_FREE char *evidence = xformat(
        "by NCCL's RAS, process %u has launched %" PRId64 " and most others %" PRId64 "%s",
        process->pid, process->count, process->usual, is_repeated ? ", in two replies" : "");
    enum sign sign = process->count < process->usual ? SIGN_BEHIND : SIGN_AHEAD;
    job_model_note(job, who_is(process), is_repeated ? sign : SIGN_LAGGING, 0, evidence);
}

void ras_reader_finish(struct ras_reader *reader, struct job_model *job)
{
    end_reply(reader);
    const struct reply *last = reader->reply.is_whole ? &reader->reply : &reader->before;
    const struct reply *before = last == &reader->reply ? &reader->before : &reader->reply;
    /* A sum also differs where it lacks some ranks. */
    bool has_moved = before->launches && last->launches != before->launches &&
                     !before->is_incomplete && !last->is_incomplete;
    struct name_table earlier = {0};
    char key[HOST_SIZE * 2];
    size_t unused = 0;
    for (size_t i = 0; i < before->odd.count; i++) {
        key_of(&before->odd.items[i], true, key, sizeof(key));
        name_table_add(&earlier, key, &unused);
    }
    for (size_t i = 0; i < last->odd.count; i++) {
        key_of(&last->odd.items[i], true, key, sizeof(key));
        bool is_repeated = name_table_find(&earlier, key, &unused);
        if (is_repeated || !has_moved)
            note_odd(&last->odd.items[i], is_repeated, job);
    }
    name_table_release(&earlier, NULL);
    note_missing(&reader->fewest_missing, job);
    if (has_moved)
        job_model_note(job, WHOLE_JOB, SIGN_PROGRESS, 0, NULL);
}
