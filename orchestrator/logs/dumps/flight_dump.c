#include "logs/flight_dump.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/files.h"
#include "common/text.h"
#include "plain_data.h"

enum {
    MAX_GROUPS = 256, /* of one rank */
    MAX_TENSORS = 64,
    MAX_DIMENSIONS = 16,
    LABEL_SIZE = 120,
};

static bool is_json(const char *start, size_t size)
{
    return size && *start == '{';
}

/* A profiler's trace in JSON has "pg_config" too. */
bool flight_dump_is_one(const char *start, size_t size)
{
    static const char *const in_pickle[] = {"pg_config", "pg_status", "profiling_name", NULL};
    static const char *const in_json[] = {"\"pg_status\"", "\"profiling_name\"", NULL};
    if (size <= 2 || (*start != '\x80' && !is_json(start, size)))
        return false;
    const char *const *key = is_json(start, size) ? in_json : in_pickle;
    while (*key && !memmem(start, size, *key, strlen(*key)))
        key++;
    return *key;
}

int flight_dump_rank(const char *path)
{
    const char *name = path_name(path);
    const char *end = name + strlen(name);
    /* People add an ending, or compress them. */
    while (end > name && !isdigit((unsigned char)end[-1]))
        end--;
    const char *digits = end;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    bool is_rank = digits < end && end - digits <= 6 && (!*end || *end == '.');
    return is_rank ? (int)strtol(digits, NULL, 10) : -1;
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* Limited, so that no arithmetic on it overflows. Old versions write numbers as text. */
static int64_t number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    int64_t number = json_is_string(value) && json_string_length(value) < 20
                         ? strtoll(text_of(value), NULL, 10)
                         : json_integer_value(value);
    return number < 0 || number > INT64_MAX / 2 ? 0 : number;
}

/* Each group's "ranks" is a text such as "[0, 1, 2, 3]". */
static void read_size(const json_t *groups, struct job_model *job)
{
    const char *name;
    const json_t *group;
    json_object_foreach ((json_t *)groups, name, group) {
        const json_t *ranks = json_object_get(group, "ranks");
        size_t size = json_string_length(ranks);
        const char *end = text_of(ranks) + size;
        const char *last = end;
        while (last > text_of(ranks) && end - last < 9 && last[-1] != ' ' && last[-1] != '[')
            last--;
        if (isdigit((unsigned char)*last))
            job_model_set_size(job, strtoul(last, NULL, 10) + 1);
    }
}

static uint64_t count_elements(const json_t *tensors)
{
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(tensors) && i < MAX_TENSORS; i++) {
        const json_t *shape = json_array_get(tensors, i);
        uint64_t count = 1;
        for (size_t at = 0; at < json_array_size(shape) && at < MAX_DIMENSIONS; at++)
            count *= (uint64_t)json_integer_value(json_array_get(shape, at));
        total += count;
    }
    return total;
}

/* "all_reduce of 65792 Float". The ranks of the other operations may differ in size. */
static void describe_call(const json_t *entry, char *text, size_t size)
{
    static const char *const even[] = {"all_reduce", "broadcast", "reduce", "_all_gather_base",
                                       "_reduce_scatter_base"};
    char name[LABEL_SIZE / 2];
    snprintf(name, sizeof(name), "%.59s", text_of(json_object_get(entry, "profiling_name")));
    const char *operation = strchr(name, ':') ? strchr(name, ':') + 1 : name;
    snprintf(text, size, "%s", operation);
    for (size_t i = 0; i < COUNT_OF(even); i++)
        if (strcmp(operation, even[i]) == 0)
            snprintf(text, size, "%s of %" PRIu64 " %.20s", operation,
                     count_elements(json_object_get(entry, "input_sizes")),
                     text_of(json_array_get(json_object_get(entry, "input_dtypes"), 0)));
}

struct group_seen {
    char name[LABEL_SIZE];
    struct position position;
    bool is_waiting;
    int64_t last_call;
};

struct dump {
    int rank;
    struct job_model *job;
    struct group_seen *groups;
    size_t group_count;
    const json_t *awaited; /* the first entry that is unfinished */
    const json_t *last;
};

static const char *group_name_of(const json_t *entry)
{
    return text_of(json_array_get(json_object_get(entry, "process_group"), 0));
}

/* `pg_id` counts within a rank, so only the name tells a group. */
static struct group_seen *group_of(struct dump *dump, const json_t *entry)
{
    const json_t *names = json_object_get(entry, "process_group");
    const char *purpose = text_of(json_array_get(names, 1));
    bool has_purpose = *purpose && strncmp(purpose, "undefined", sizeof("undefined")) != 0;
    char name[LABEL_SIZE];
    snprintf(name, sizeof(name), "group %.44s%s%.60s%s", group_name_of(entry),
             has_purpose ? " (" : "", has_purpose ? purpose : "", has_purpose ? ")" : "");
    for (size_t i = dump->group_count; i-- > 0;)
        if (strcmp(dump->groups[i].name, name) == 0)
            return &dump->groups[i];
    if (dump->group_count == MAX_GROUPS)
        return NULL;
    struct group_seen *group = APPEND(dump->groups, dump->group_count);
    memcpy(group->name, name, sizeof(name));
    return group;
}

/* Gloo has no events that would tell a state, and only retires its entries. */
static bool is_finished(const json_t *entry)
{
    return strcmp(text_of(json_object_get(entry, "state")), "completed") == 0 ||
           json_is_true(json_object_get(entry, "retired"));
}

/* The calls of a batch, such as batch_isend_irecv's, never change state. Its closing entry does. */
static void retire_batches(const json_t *entries)
{
    const json_t *closing = NULL;
    for (size_t i = json_array_size(entries); i-- > 0;) {
        json_t *entry = json_array_get(entries, i);
        if (text_ends_with(text_of(json_object_get(entry, "profiling_name")), ":coalesced"))
            closing = is_finished(entry) ? entry : NULL;
        else if (closing && !is_finished(entry) &&
                 strcmp(group_name_of(entry), group_name_of(closing)) == 0)
            json_object_set_new(entry, "retired", json_true());
        else
            closing = NULL;
    }
}

static void read_entry(struct dump *dump, const json_t *entry)
{
    int64_t sequence = number_at(entry, "collective_seq_id");
    sequence = sequence ? sequence : number_at(entry, "seq_id");
    bool has_ended = is_finished(entry);
    dump->last = entry;
    if (!has_ended && !dump->awaited)
        dump->awaited = entry;
    struct group_seen *group =
        sequence && !json_is_true(json_object_get(entry, "is_p2p")) ? group_of(dump, entry) : NULL;
    if (!group)
        return;
    group->position.enqueued = sequence;
    if (!group->is_waiting)
        group->position.completed = sequence - !has_ended;
    /* Coalesced calls share a number. What follows the first that waits never began. */
    if (!group->is_waiting && sequence != group->last_call) {
        char operation[LABEL_SIZE];
        describe_call(entry, operation, sizeof(operation));
        job_model_call(dump->job, dump->rank,
                       &(struct call){group->name, sequence, operation, has_ended});
    }
    group->last_call = sequence;
    group->is_waiting |= !has_ended;
}

/* With a buffer of size 0 there are only these counts, and only the default group's is known. */
static bool read_counts(const json_t *statuses, int rank, struct job_model *job)
{
    const char *id;
    const json_t *status;
    bool is_waiting = false;
    json_object_foreach ((json_t *)statuses, id, status) {
        struct position position = {"the default group",
                                    number_at(status, "last_enqueued_collective"),
                                    number_at(status, "last_completed_collective")};
        is_waiting |= position.enqueued > position.completed;
        if (strcmp(id, "0") == 0)
            job_model_reach(job, rank, &position);
    }
    return is_waiting;
}

static void note_entry(const struct dump *dump, bool is_waiting)
{
    const json_t *entry = dump->awaited ? dump->awaited : dump->last;
    AUTO(buffer) evidence = {0};
    buffer_printf(&evidence, "the flight recorder of rank %d ", dump->rank);
    if (entry) {
        char operation[LABEL_SIZE];
        describe_call(entry, operation, sizeof(operation));
        buffer_printf(&evidence, "%s %s", is_waiting ? "waits first in" : "ends with a finished",
                      operation);
    } else {
        buffer_append_text(&evidence,
                           is_waiting ? "has unfinished work" : "has nothing unfinished");
    }
    job_model_note(dump->job, (struct who){.rank = dump->rank},
                   is_waiting ? SIGN_WAITING : SIGN_IDLE, 0, evidence.data);
}

int flight_dump_read(const char *data, size_t size, int rank, struct job_model *job,
                     struct error *error)
{
    if (size > FLIGHT_DUMP_LIMIT)
        return error_set(error, "it is larger than %d MiB", FLIGHT_DUMP_LIMIT >> 20);
    json_auto_t *root =
        is_json(data, size) ? bounded_json_read(data, size, error) : pickle_read(data, size, error);
    if (!root)
        return -1;
    const json_t *entries = json_object_get(root, "entries");
    const json_t *statuses = json_object_get(root, "pg_status");
    if (!json_is_array(entries) && !json_is_object(statuses))
        return error_set(error, "it has neither entries nor counts");
    struct dump dump = {.rank = rank, .job = job};
    read_size(json_object_get(root, "pg_config"), job);
    retire_batches(entries);
    for (size_t i = 0; i < json_array_size(entries); i++)
        read_entry(&dump, json_array_get(entries, i));
    for (size_t i = 0; i < dump.group_count; i++) {
        dump.groups[i].position.group = dump.groups[i].name;
        job_model_reach(job, rank, &dump.groups[i].position);
    }
    note_entry(&dump, dump.last ? dump.awaited != NULL : read_counts(statuses, rank, job));
    free(dump.groups);
    return 0;
}
