/* Whose a file is. Its name may be all that tells, most of all where its host fell silent. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/files.h"
#include "common/text.h"
#include "evidence.h"
#include "logs/flight_dump.h"

#define DIGITS "0123456789"

enum {
    MAX_PATTERNS = 8,
    MAX_PARENTS = 4, /* folders above a file, where its host's name may stand */
};

static bool starts_with_word(const char *text, const char *const *words)
{
    size_t size = 0;
    while (isalpha((unsigned char)text[size]))
        size++;
    for (; *words; words++)
        if (strlen(*words) == size && strncasecmp(text, *words, size) == 0)
            return true;
    return false;
}

/* What people's scripts put where a host could stand. */
static bool is_common_word(const char *word)
{
    static const char *const words[] = {
        "out",   "err",     "stdout", "stderr", "log",  "logs",  "output", "error",     "txt",
        "nccl",  "debug",   "rank",   "trace",  "dump", "slurm", "job",    "run",       "train",
        "test",  "attempt", "exp",    "step",   "part", "try",   "ras",    "version",   "result",
        "local", "tmp",     "o",      "e",      "v",    "gz",    "pid",    "workerlog", NULL};
    return starts_with_word(word, words);
}

/* Such a name needs no second file to bear it out. */
static bool is_surely_host(const char *word)
{
    static const char *const words[] = {"node", "host", "dgx",     "hgx", "ip",
                                        "nid",  "cn",   "compute", "gpu", NULL};
    return starts_with_word(word, words) || isdigit((unsigned char)*word);
}

/* The 3 of "rank3.log", "rank_3/stderr" or mpirun's "rank.3/stdout"; not of "node_rank3". */
static int rank_in_path(const char *path)
{
    const char *name = path_name(path);
    const char *folder = name - (name > path);
    while (folder > path && folder[-1] != '/')
        folder--;
    const char *word = strstr(name, "rank") ? strstr(name, "rank") : strstr(folder, "rank");
    if (!word || (word > path && isalpha((unsigned char)word[-1])) ||
        (word - path >= 5 && text_starts_with(word - 5, "node")) || (word < name && word != folder))
        return NOBODY;
    const char *digits = word + strlen("rank");
    digits += *digits && strchr("._-", *digits);
    size_t size = strspn(digits, DIGITS);
    return size && size < 7 && strchr("./", digits[size]) ? (int)strtol(digits, NULL, 10) : NOBODY;
}

/* A run's folder has [nccl.]rankN.HOST.log and daemon.HOST.log. */
struct log_source *job_log_add_file(struct job_log *log, const char *path)
{
    const char *name = path_name(path);
    name += text_starts_with(name, "nccl.") ? strlen("nccl.") : 0;
    int rank = rank_in_path(path);
    const char *dot = strchr(name, '.');
    AUTO_FREE char *host = NULL;
    if (((rank != NOBODY && text_starts_with(name, "rank")) || text_starts_with(name, "daemon.")) &&
        dot && text_ends_with(dot + 1, ".log"))
        host = xstrndup(dot + 1, strlen(dot + 1) - strlen(".log"));
    bool is_host =
        host && host[strspn(host, DIGITS)] && (!is_common_word(host) || strpbrk(host, DIGITS "-"));
    struct log_source *source = job_log_add_source(log, path, is_host ? host : NULL, rank);
    source_add_rank(source, rank);
    return source;
}

void log_source_disown(struct log_source *source)
{
    free(TAKE(source->name));
    source->is_dump = false;
}

int log_source_take_dump(struct log_source *source, const char *data, size_t size,
                         struct error *error)
{
    int rank = flight_dump_rank(source->name);
    if (rank < 0 || rank >= MAX_RANKS)
        return error_set(error, "its name does not end with its rank, as in nccl_trace_rank_3");
    source_add_rank(source, rank);
    source->log->knows_a_line = source->is_dump = true;
    return flight_dump_read(data, size, rank, source->log->job, error);
}

/* The size of an IPv4 address at `text`, or 0. */
static size_t address_size(const char *text)
{
    const char *at = text;
    for (int part = 0; part < 4; part++) {
        size_t digits = strspn(at, DIGITS);
        if (!digits || digits > 3 || (part < 3 && at[digits] != '.'))
            return 0;
        at += digits + (part < 3);
    }
    return (size_t)(at - text);
}

/* The last word of one part of a path that could be a host: "node3" of "slurm-7-node3.out". */
static char *host_in_part(const char *part)
{
    char *found = NULL;
    for (const char *at = part; *at && *at != '/';) {
        size_t size = address_size(at);
        bool is_host = size;
        if (!size && (!isalpha((unsigned char)*at) || is_common_word(at))) {
            size = strcspn(at, "-._/");
        } else if (!size) {
            size = strcspn(at, "._/");
            if (strcspn(at, DIGITS) > size && at[size] == '_' &&
                isdigit((unsigned char)at[size + 1]))
                size += 1 + strspn(at + size + 1, DIGITS);
            is_host = strcspn(at, DIGITS) < size;
        }
        if (is_host && size < WORD_SIZE &&
            !(found && is_surely_host(found) && !is_surely_host(at))) {
            free(found);
            found = xstrndup(at, size);
        }
        at += size + (at[size] && at[size] != '/');
    }
    return found;
}

/* `shared` is how much of it all paths have in common, which tells nothing but in a file's name. */
static char *guess_host(const struct log_source *source, size_t shared)
{
    const char *path = source->name;
    const char *part = path_name(path);
    char *host = source->is_dump ? NULL : host_in_part(part);
    for (int up = 0;
         (!host || !is_surely_host(host)) && up < MAX_PARENTS && (size_t)(part - path) > shared;
         up++) {
        for (part--; part > path && part[-1] != '/';)
            part--;
        char *above = host_in_part(part);
        if (above) {
            free(host);
            return above;
        }
    }
    return host;
}

struct file {
    struct log_source *source;
    int speaker; /* the only one, or NOBODY */
    char *guess;
};

struct files {
    struct file *items;
    size_t count;
    size_t shared;
};

static void files_release(struct files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].guess);
    free(files->items);
}

static bool has_ranks_of_two_hosts(const struct log_source *source, int *host)
{
    for (size_t i = 0; i < source->rank_count; i++) {
        int placed = rank_host(source->log->job, source->ranks[i]);
        if (placed != NOBODY && *host != NOBODY && placed != *host)
            return true;
        *host = placed == NOBODY ? *host : placed;
    }
    return false;
}

static struct files list_files(struct job_log *log)
{
    struct files files = {.shared = SIZE_MAX};
    for (struct log_source *source = log->sources; source; source = source->next) {
        int host =
            source->host != NOBODY ? source->host : name_host(log->job, source->last_speaker);
        if (!source->name || source->has_many_speakers || has_ranks_of_two_hosts(source, &host))
            continue;
        *APPEND(files.items, files.count) = (struct file){source, host, NULL};
        const char *first = files.items->source->name;
        size_t size = 0;
        while (size < files.shared && first[size] && first[size] == source->name[size])
            size++;
        files.shared = size;
    }
    return files;
}

/* Where the name stands in the path as a word of its own, or NULL. */
static const char *find_word(const char *path, const char *name)
{
    const char *found = NULL;
    for (const char *at = path; *name && (at = strstr(at, name)); at++)
        if ((at == path || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(name)]))
            found = at;
    return found;
}

/* What stands in `path` where the host's name stands in the path of `known`, or NULL. */
static char *host_by_example(const struct file *known, const char *path, size_t shared)
{
    const char *example = known->source->name;
    const char *name = name_text(known->source->log->job, known->speaker);
    const char *start = find_word(example, name);
    size_t before = start ? (size_t)(start - example) : 0;
    if (!start || before + strlen(name) <= shared || strncmp(path, example, before) != 0)
        return NULL;
    const char *after = start + strlen(name);
    const char *own = path + before;
    size_t size = strcspn(own, "/");
    if (*after != '/') {
        if (!text_ends_with(own, after) || strlen(own) - strlen(after) > size)
            return NULL;
        size = strlen(own) - strlen(after);
    }
    AUTO_FREE char *host = xstrndup(own, size);
    /* "launcher.log" may lie beside "node1.log". */
    bool is_alike = !strpbrk(host, DIGITS) == !strpbrk(name, DIGITS) && !is_common_word(host);
    return size && size < WORD_SIZE && is_alike && (*after != '/' || own[size]) ? TAKE(host) : NULL;
}

/* A file in which one host speaks may hold the output of all, unless another file is another's. */
static void place_by_speakers(struct files *files)
{
    int first = NOBODY;
    bool has_two = false;
    for (size_t i = 0; i < files->count; i++) {
        int speaker = files->items[i].speaker;
        has_two |= speaker != NOBODY && first != NOBODY && speaker != first;
        first = first == NOBODY ? speaker : first;
    }
    for (size_t i = 0; i < files->count; i++) {
        struct log_source *source = files->items[i].source;
        int speaker = files->items[i].speaker;
        if (speaker != NOBODY && (has_two || source->host != NOBODY ||
                                  find_word(source->name, name_text(source->log->job, speaker))))
            source->file_host = speaker;
    }
}

static void set_host(struct log_source *source, const char *name)
{
    struct job_model *job = source->log->job;
    source->file_host = name_host(job, name_add_spoken(job, name));
    if (source->file_host != NOBODY)
        job->names[source->file_host].has_spoken = true;
}

static void place_by_examples(struct files *files)
{
    size_t patterns = 0;
    for (size_t i = 0; i < files->count && patterns < MAX_PATTERNS; i++) {
        const struct file *known = &files->items[i];
        if (known->speaker == NOBODY || known->source->host != NOBODY ||
            !find_word(known->source->name, name_text(known->source->log->job, known->speaker)))
            continue;
        patterns++;
        for (size_t at = 0; at < files->count; at++) {
            struct file *file = &files->items[at];
            bool is_open = file->speaker == NOBODY && file->source->file_host == NOBODY;
            AUTO_FREE char *host =
                is_open ? host_by_example(known, file->source->name, files->shared) : NULL;
            if (host)
                set_host(file->source, host);
        }
    }
}

static char *shape_of(const char *name)
{
    char *shape = xstrdup(name);
    size_t size = 0;
    for (; *name; name++)
        if (!isdigit((unsigned char)*name))
            shape[size++] = *name;
    shape[size] = '\0';
    return shape;
}

/* "ash01.log" and "ash02.log" bear each other out. */
static void place_by_names(struct files *files)
{
    struct name_table firsts = {0}; /* of each shape */
    AUTO_FREE bool *has_sibling = xcalloc(files->count + 1, sizeof(*has_sibling));
    AUTO_FREE size_t *first_of = xcalloc(files->count + 1, sizeof(*first_of));
    for (size_t i = 0; i < files->count; i++) {
        struct file *file = &files->items[i];
        file->guess = guess_host(file->source, files->shared);
        AUTO_FREE char *shape = file->guess ? shape_of(file->guess) : NULL;
        first_of[i] = i;
        if (shape && !name_table_add(&firsts, shape, &first_of[i]))
            has_sibling[first_of[i]] |= strcmp(file->guess, files->items[first_of[i]].guess) != 0;
    }
    name_table_release(&firsts, NULL);
    for (size_t i = 0; i < files->count; i++) {
        struct file *file = &files->items[i];
        if (file->guess && file->speaker == NOBODY && file->source->file_host == NOBODY &&
            (has_sibling[first_of[i]] || is_surely_host(file->guess)))
            set_host(file->source, file->guess);
    }
}

void files_place(struct job_log *log)
{
    AUTO(files) files = list_files(log);
    place_by_speakers(&files);
    place_by_examples(&files);
    place_by_names(&files);
    for (size_t i = 0; i < files.count; i++) {
        const struct log_source *source = files.items[i].source;
        for (size_t at = 0; at < source->rank_count; at++)
            rank_place(log->job, source->ranks[at], source->file_host, 1);
    }
}
