/* PyTorch's flight recorder writes a dump when a byte comes down its pipe, and the job goes on. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "ask.h"
#include "common/clock.h"
#include "common/environment.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/text.h"

/* It looks at the pipe once a second, and its first dump can take five, for an import. */
#define TIMEOUT_SECONDS 7

enum {
    POLL_MICROSECONDS = 100000,
    MAX_PLACES = 3,
};

struct dump_request {
    struct string_list places; /* where the dump may come; none once it has, or if not asked */
    struct stat before[MAX_PLACES];
    off_t last_size;
    double deadline;
};

static const char *setting(const struct asked_rank *rank, const char *name)
{
    const char *value = variables_get(&rank->variables, name);
    return value && *value ? value : NULL;
}

/* As the rank sees the path, which may be in a container. */
static void add_place(struct string_list *places, const struct asked_rank *rank, const char *folder,
                      const char *stem)
{
    const char *start = *folder ? folder : stem;
    string_list_addf(places, "/proc/%s/%s/%s%s%u", rank->family.main->pid,
                     *start == '/' ? "root" : "cwd", folder, stem, rank->who.rank);
}

static struct string_list places_of(const struct asked_rank *rank)
{
    struct string_list places = {0};
    const char *stem = setting(rank, "TORCH_FR_DUMP_TEMP_FILE");
    const char *old_stem = setting(rank, "TORCH_NCCL_DEBUG_INFO_TEMP_FILE");
    if (stem)
        add_place(&places, rank, "", stem);
    if (old_stem)
        add_place(&places, rank, "", old_stem);
    if (places.count)
        return places;
    const char *cache = setting(rank, "XDG_CACHE_HOME");
    const char *home = setting(rank, "HOME");
    AUTO_FREE char *folder = cache ? xstrdup(cache) : xformat("%s/.cache", home ? home : "");
    add_place(&places, rank, folder, "/torch/comm_lib_trace_rank_");
    add_place(&places, rank, folder, "/torch/nccl_trace_rank_");
    add_place(&places, rank, "/tmp", "/nccl_trace_rank_");
    return places;
}

/* By the rank's own descriptor, so that the byte can reach no other job. */
static bool ring(const struct asked_rank *rank)
{
    const char *stem = setting(rank, "TORCH_NCCL_DEBUG_INFO_PIPE_FILE");
    if (!stem)
        return false;
    AUTO_FREE char *name = xformat("%s%u.pipe", path_name(stem), rank->who.rank);
    AUTO(string_list) numbers = {0};
    AUTO(string_list) files = process_open_files(rank->family.main->pid, &numbers);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *path = xformat("/proc/%s/fd/%s", rank->family.main->pid, numbers.items[i]);
        struct stat status;
        if (strcmp(path_name(files.items[i]), name) != 0 || stat(path, &status) < 0 ||
            !S_ISFIFO(status.st_mode))
            continue;
        int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        bool has_rung = fd >= 0 && write(fd, "\n", 1) == 1;
        if (fd >= 0)
            close(fd);
        return has_rung;
    }
    return false;
}

static void request_dump(struct dump_request *request, const struct asked_rank *rank)
{
    time_t started = time(NULL) - rank->family.main->age_seconds - 1;
    bool would_overwrite = false; /* what an earlier job left */
    request->places = places_of(rank);
    request->deadline = clock_seconds() + TIMEOUT_SECONDS;
    for (size_t i = 0; i < request->places.count; i++)
        would_overwrite |= stat(request->places.items[i], &request->before[i]) == 0 &&
                           request->before[i].st_mtime < started;
    if (would_overwrite || strchr("Tt", rank->family.main->state) || !ring(rank))
        string_list_release(&request->places);
}

struct dump_request *dumps_request(const struct asked_ranks *ranks)
{
    struct dump_request *requests = xcalloc(ranks->count + 1, sizeof(*requests));
    for (size_t i = 0; i < ranks->count; i++)
        request_dump(&requests[i], &ranks->items[i]);
    return requests;
}

/* A dump is whole once it has stopped growing. */
static const char *finished_dump(struct dump_request *request)
{
    for (size_t i = 0; i < request->places.count; i++) {
        struct stat now;
        if (stat(request->places.items[i], &now) < 0 || !S_ISREG(now.st_mode) ||
            memcmp(&now.st_mtim, &request->before[i].st_mtim, sizeof(now.st_mtim)) == 0)
            continue;
        bool is_settled = now.st_size && now.st_size == request->last_size;
        request->last_size = now.st_size;
        return is_settled ? request->places.items[i] : NULL;
    }
    return NULL;
}

void dumps_collect(const struct asked_ranks *ranks, struct dump_request *requests, size_t limit)
{
    for (int round = 0, awaited = 1; awaited; round++) {
        usleep(round ? POLL_MICROSECONDS : 0);
        awaited = 0;
        for (size_t i = 0; i < ranks->count; i++) {
            const char *path = finished_dump(&requests[i]);
            AUTO(buffer) dump = {0};
            struct error ignored;
            if (path && file_read(path, limit, &dump, &ignored) == 0)
                frame_write(STDOUT_FILENO, ASK_DUMP, ranks->items[i].who.pid, dump.data, dump.size);
            if (path || (round && clock_seconds() > requests[i].deadline))
                string_list_release(&requests[i].places);
            awaited += requests[i].places.count > 0;
        }
    }
}
