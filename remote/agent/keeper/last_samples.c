#include "last_samples.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../support/processes.h"
#include "channel.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/live.h"
#include "place.h"

enum {
    LEAD_SECONDS = DEFAULT_STALL_SECONDS + 3,
    MAX_FILE = 8 << 20,
};

static char *path_of(const struct site *site, const char *id)
{
    AUTO_FREE char *folder = place_folder(site, id);
    return xformat("%s/last-look", folder);
}

static struct buffer run(task_f *task, const struct site *site, const struct buffer *arguments)
{
    struct task_call call = {site, .arguments = wire_read(arguments)};
    struct error ignored;
    task(&call, &ignored);
    return call.output;
}

/* Keeps the job's ranks, and nothing of the login's other jobs. */
static void sift(const struct buffer *all, const char *id, struct buffer *found,
                 struct buffer *ranks)
{
    struct wire_reader reader = wire_read(all);
    struct rank_host host = rank_host_get(&reader);
    rank_host_put(found, &host);
    while (wire_more(&reader)) {
        struct rank_identity identity = rank_identity_get(&reader);
        struct rank_process process = rank_process_get(&reader);
        if (!string_list_contains(&identity.names, id))
            continue;
        rank_identity_put(found, &identity);
        rank_process_put(found, &process);
        known_rank_put(ranks, &(struct known_rank){identity.rank, identity.size, process.pid});
    }
}

/* The stacks come first: they matter only if nothing moves afterwards. */
static void record(const struct site *site, const char *id, struct span probe)
{
    struct buffer find = {0};
    struct buffer found = {0};
    struct buffer ranks = {0};
    find_request_put(&find, &(struct find_request){.finds_all = true});
    for (int turn = 0; !ranks.size && turn < LEAD_SECONDS; turn++) {
        sleep(turn > 0); /* a short job's ranks may be yet to start */
        buffer_release(&found);
        struct buffer all = run(task_find_ranks, site, &find);
        sift(&all, id, &found, &ranks);
    }
    frame_write(STDOUT_FILENO, FOUND_RANKS, 0, found.data, found.size);

    struct buffer ask = {0};
    ask_request_put(&ask, &(struct ask_request){.for_stacks = true});
    buffer_append(&ask, buffer_text(&ranks), ranks.size);
    run(task_ask_ranks, site, &ask);

    struct buffer watch = {0};
    watch_request_put(&watch, &(struct watch_request){probe});
    buffer_append(&watch, buffer_text(&ranks), ranks.size);
    run(task_watch_ranks, site, &watch);
}

static _Noreturn void become_recorder(const struct site *site, const char *id, struct span probe)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int file = open(path_of(site, id), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    descriptors_keep((int[]){-1, file, -1}, STDERR_FILENO + 1);
    if (file >= 0)
        record(site, id, probe);
    _exit(0);
}

struct last_samples last_samples_plan(double limit_seconds, struct span probe)
{
    bool is_short = limit_seconds < 2 * LEAD_SECONDS;
    return (struct last_samples){is_short ? limit_seconds / 2 : limit_seconds - LEAD_SECONDS,
                                 .probe = probe};
}

void last_samples_advance(struct last_samples *samples, const struct site *site, const char *id,
                          double now)
{
    if (samples->start == 0 || now < samples->start)
        return;
    samples->start = 0;
    samples->pid = fork();
    if (samples->pid == 0)
        become_recorder(site, id, samples->probe);
    if (samples->pid > 0)
        setpgid(samples->pid, samples->pid);
}

void last_samples_end(struct last_samples *samples)
{
    AUTO_FREE char *pid = xformat("%d", (int)samples->pid);
    if (samples->pid > 0 && process_parent(pid) == getpid())
        kill(-samples->pid, SIGKILL);
    *samples = (struct last_samples){0};
}

int task_read_last_samples(struct task_call *call, struct error *error)
{
    return file_read(path_of(call->site, wire_get_text(&call->arguments)), MAX_FILE, &call->output,
                     error);
}
