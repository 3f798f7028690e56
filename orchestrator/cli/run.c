#include <stdlib.h>
#include <strings.h>

#include "commands.h"
#include "config/suggest.h"
#include "deploy/software.h"
#include "launch/job.h"

static const struct run *find_run(const struct cluster *cluster, const char *name,
                                  struct error *error)
{
    for (size_t i = 0; i < cluster->run_count; i++)
        if (strcasecmp(cluster->runs[i].name, name) == 0)
            return &cluster->runs[i];
    const char **names = xcalloc(cluster->run_count + 1, sizeof(*names));
    for (size_t i = 0; i < cluster->run_count; i++)
        names[i] = cluster->runs[i].name;
    error_format(error, "%s has no run \"%s\"; did you mean \"%s\"?", cluster->path, name,
                 suggest_nearest(name, names));
    free(names);
    return NULL;
}

static void do_runs(struct invocation *invocation, struct source *bench)
{
    struct operation *operation = &invocation->operation;
    const struct cluster *cluster = operation->cluster;
    const struct string_list *names = &invocation->options.operands;
    job_check_user_args(operation);
    invocation_connect(invocation);
    prefix_claim(operation, false);
    if (!hosts_lock(operation))
        return;
    /* The benchmark must be this version's, also after an upgrade with no deploy since. */
    benchmark_refresh(operation, bench);
    invocation_survey(invocation);
    for (size_t i = 0; i < (names->count ? names->count : cluster->run_count); i++) {
        struct error unused;
        if (!invocation_all_usable(invocation, i ? "the other runs" : "the runs"))
            return;
        measure_run(operation,
                    names->count ? find_run(cluster, names->items[i], &unused) : &cluster->runs[i],
                    &invocation->results);
    }
    invocation_expect_results(invocation);
}

int command_run(struct invocation *invocation, struct error *error)
{
    const struct string_list *names = &invocation->options.operands;
    const struct cluster *cluster = invocation->cluster;
    for (size_t i = 0; i < (names->count ? names->count : cluster->run_count); i++) {
        const struct run *run =
            names->count ? find_run(cluster, names->items[i], error) : &cluster->runs[i];
        if (!run || refuse_unsupported(cluster, run, error) < 0)
            return -1;
    }
    int locked_out = invocation_open_locked(invocation, error);
    if (locked_out)
        return locked_out;
    struct source bench = {0};
    char *folder = host_program_path(".");
    int result = benchmark_read(folder, &bench, error);
    if (result == 0)
        result = invocation_make_fleet(invocation, false, error);
    if (result == 0)
        do_runs(invocation, &bench);
    source_release(&bench);
    free(folder);
    return result;
}
