/* The [run] sections, and how the options of nccl-tests in `args` bear on their keys. */
#include "load.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "directory.h"
#include "message.h"
#include "values.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 600,
    MAX_FACTOR = 1 << 20,
    MAX_ITERATIONS = 1000000000,
    MAX_GPUS_PER_RANK = 64,
};

/* Fails on a key that only nccl-bench obeys, and names the option to use in its place. */
static int program_refuse_keys(const struct section *section, struct error *error)
{
    static const struct {
        const char *key;
        const char *fix;
    } keys[] = {
        {"collective", "the program's name decides that, so take it out"},
        {"backend", "the program decides that, so take it out"},
        {"datatype", "give -d in \"args\""},
        {"op", "give -o in \"args\""},
        {"min_bytes", "give -b in \"args\""},
        {"max_bytes", "give -e in \"args\""},
        {"factor", "give -f in \"args\""},
        {"iterations", "give -n in \"args\""},
        {"warmup", "give -w in \"args\""},
        {"check", "give -c 1 or -c 0 in \"args\""},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct setting *setting = section_find(section, keys[i].key);
        if (setting)
            return error_at(error, setting->line, "\"%s\" has no effect with \"program\"; %s",
                            keys[i].key, keys[i].fix);
    }
    return 0;
}

/* The last value of an option, in any form that getopt_long takes; or NULL. */
static const char *option_value(const struct string_list *args, char letter, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < args->count; i++) {
        const char *word = args->items[i];
        const char *next = i + 1 < args->count ? args->items[i + 1] : "";
        size_t length = strcspn(word, "=");
        if (word[0] == '-' && word[1] == letter)
            value = word[2] ? word + 2 : next;
        else if (length > strlen("--n") && strncmp(word, name, length) == 0)
            value = word[length] ? word + length + 1 : next;
    }
    return value;
}

static bool program_checks_values(const struct string_list *args)
{
    const char *text = option_value(args, 'c', "--check");
    return !text || strtol(text, NULL, 0) != 0;
}

/* Makes `gpus_per_rank` and the program's -g and -t say the same. */
static int program_settle_gpus(const struct section *section, struct run *run, struct error *error)
{
    const char *gpus_text = option_value(&run->args, 'g', "--ngpus");
    const char *threads_text = option_value(&run->args, 't', "--nthreads");
    const struct setting *key = section_find(section, "gpus_per_rank");
    if (!gpus_text && !threads_text) {
        if (key) {
            string_list_add(&run->args, "-g");
            string_list_addf(&run->args, "%d", run->gpus_per_rank);
        }
        return 0;
    }
    uint64_t gpus = 1;
    uint64_t threads = 1;
    if ((gpus_text && !text_to_number(gpus_text, MAX_GPUS_PER_RANK, &gpus)) ||
        (threads_text && !text_to_number(threads_text, MAX_GPUS_PER_RANK, &threads)) ||
        gpus * threads < 1 || gpus * threads > MAX_GPUS_PER_RANK)
        return error_at(error, section_find(section, "args")->line,
                        "-g and -t each take a number, and together give a process from 1 to %d "
                        "GPUs",
                        MAX_GPUS_PER_RANK);
    int in_args = (int)(gpus * threads);
    if (key && in_args != run->gpus_per_rank)
        return error_at(error, key->line,
                        "gpus_per_rank is %d, but -g and -t in \"args\" make it %d; take it out",
                        run->gpus_per_rank, in_args);
    run->gpus_per_rank = in_args;
    return 0;
}

static struct run *add_run(struct cluster *cluster, const char *name)
{
    struct run *run = APPEND(cluster->runs, cluster->run_count);
    *run = (struct run){
        .name = xstrdup(name),
        .collective = COLLECTIVE_ALL_REDUCE,
        .datatype = DATATYPE_FLOAT,
        .reduction = REDUCTION_SUM,
        .backend = BACKEND_AUTO,
        .warmup = -1,
        .check = true,
        .gpus_per_rank = 1,
        .timeout_seconds = DEFAULT_TIMEOUT_SECONDS,
    };
    return run;
}

static int read_benchmark(const struct section *section, struct run *run, struct error *error)
{
    static const char *const program_keys[] = {"args", NULL};
    int collective = (int)run->collective;
    int datatype = (int)run->datatype;
    int reduction = (int)run->reduction;
    int backend = (int)run->backend;
    if (refuse_keys(section, program_keys,
                    "has no effect without \"program\"; add that, or use keys such as max_bytes",
                    error) < 0 ||
        read_choice(section, "collective", collective_names, &collective, error) < 0 ||
        read_choice(section, "datatype", datatype_names, &datatype, error) < 0 ||
        read_choice(section, "op", reduction_names, &reduction, error) < 0 ||
        read_choice(section, "backend", backend_names, &backend, error) < 0 ||
        read_bytes(section, "min_bytes", &run->min_bytes, error) < 0 ||
        read_bytes(section, "max_bytes", &run->max_bytes, error) < 0 ||
        read_integer(section, "factor", 2, MAX_FACTOR, &run->factor, error) < 0 ||
        read_integer(section, "iterations", 1, MAX_ITERATIONS, &run->iterations, error) < 0 ||
        read_integer(section, "warmup", 0, MAX_ITERATIONS, &run->warmup, error) < 0 ||
        read_flag(section, "check", &run->check, error) < 0)
        return -1;
    run->collective = (enum collective)collective;
    run->datatype = (enum datatype)datatype;
    run->reduction = (enum reduction)reduction;
    run->backend = (enum backend)backend;
    if (run->max_bytes && run->min_bytes > run->max_bytes)
        return error_at(error, section_find(section, "max_bytes")->line,
                        "max_bytes is less than min_bytes; swap them");
    return 0;
}

static char *resolve_program(const struct cluster *cluster, const char *path, struct error *error)
{
    if (strstr(path, " -")) {
        error_format(error, "program holds options; move them to \"args\"");
        return NULL;
    }
    const char *slash = strchr(path, '/');
    bool leaves_artifact = *path != '/' && (strstr(path, "/../") || text_ends_with(path, "/.."));
    if (!slash || text_ends_with(path, "/") || strchr("~.$", *path) || leaves_artifact) {
        error_format(error, "program cannot be %s; write ARTIFACT/FILE or an absolute path",
                     QUOTED(path));
        return NULL;
    }
    if (slash == path)
        return xstrdup(path);
    AUTO_FREE char *name = xstrndup(path, (size_t)(slash - path));
    const struct artifact *artifact = find_artifact(cluster, name, error);
    return artifact ? xformat("%s%s", artifact->name, slash) : NULL;
}

static int read_program(const struct cluster *cluster, const struct section *section,
                        struct run *run, struct error *error)
{
    if (program_refuse_keys(section, error) < 0)
        return -1;
    const struct setting *setting = section_find(section, "program");
    run->program = resolve_program(cluster, setting->value, error);
    if (!run->program)
        return error_locate(error, setting->line);
    if (read_words(section, "args", &run->args, error) < 0)
        return -1;
    run->check = program_checks_values(&run->args);
    return program_settle_gpus(section, run, error);
}

static int read_hosts(const struct cluster *cluster, const struct section *section, struct run *run,
                      struct error *error)
{
    const struct setting *setting = section_find(section, "hosts");
    if (!setting)
        return 0;
    struct host_selection selection;
    int result = directory_resolve(cluster, setting->value, &selection, error);
    if (result == 0 && selection.repeated)
        result =
            error_set(error, "%s is in this list twice; keep one, and set slots for more ranks",
                      QUOTED(selection.repeated));
    for (size_t i = 0; i < selection.hosts.count; i++)
        string_list_add(&run->hosts, cluster->hosts[selection.hosts.items[i]].name);
    free(selection.hosts.items);
    return result < 0 ? error_locate(error, setting->line) : 0;
}

static int read_run(struct cluster *cluster, const struct section *section, struct error *error)
{
    struct run *run = add_run(cluster, section->label);
    if (read_hosts(cluster, section, run, error) < 0 ||
        read_flag(section, "each_host", &run->each_host, error) < 0 ||
        read_bandwidth(section, "min_busbw", &run->min_busbw, error) < 0 ||
        read_seconds(section, "timeout", &run->timeout_seconds, error) < 0 ||
        read_integer(section, "gpus_per_rank", 1, MAX_GPUS_PER_RANK, &run->gpus_per_rank, error) <
            0)
        return -1;
    if (section_find(section, "program"))
        return read_program(cluster, section, run, error);
    if (read_benchmark(section, run, error) < 0)
        return -1;
    if (!collective_reduces(run->collective))
        note_idle_key(cluster, section, "op", "on a collective that reduces nothing");
    return 0;
}

int load_runs(struct cluster *cluster, const struct document *document, struct error *error)
{
    for (size_t i = 0; i < document->section_count; i++)
        if (document->sections[i].kind == SECTION_RUN &&
            read_run(cluster, &document->sections[i], error) < 0)
            return -1;
    if (cluster->run_count == 0)
        add_run(cluster, "quick")->is_default = true;
    return 0;
}

const struct run *cluster_find_run(const struct cluster *cluster, const char *name,
                                   struct error *error)
{
    for (size_t i = 0; i < cluster->run_count; i++)
        if (strcasecmp(cluster->runs[i].name, name) == 0)
            return &cluster->runs[i];
    AUTO_FREE const char **names = xcalloc(cluster->run_count + 1, sizeof(*names));
    for (size_t i = 0; i < cluster->run_count; i++)
        names[i] = cluster->runs[i].name;
    error_format(error, "no run is named %s; %s", QUOTED(name), hint_for(name, names).text);
    return NULL;
}

void release_runs(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->run_count; i++) {
        free(cluster->runs[i].name);
        free(cluster->runs[i].program);
        string_list_release(&cluster->runs[i].hosts);
        string_list_release(&cluster->runs[i].args);
    }
    free(cluster->runs);
}
