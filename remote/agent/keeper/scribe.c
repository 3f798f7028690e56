#include "scribe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../support/prefix.h"
#include "../support/processes.h"
#include "common/files.h"
#include "common/text.h"
#include "host_log.h"
#include "place.h"

#define DETACHED_MARK "detached"
#define RESERVE_FILE ".reserve"

enum {
    LISTENER_FD = 3,
    KEPT_JOBS = 20,
    MAX_LINE = 64 << 10,
    KEPT_LAST_WORDS = 2048,
    RETRY_MS = 1000,
    RESERVE_PER_LOG = HOST_LOG_KEPT_UNWRITTEN + (16 << 10),
};

struct rank_log {
    uint32_t rank;
    struct host_log log;
    struct buffer partial_lines[2];
    struct buffer last_words;
};

struct scribe {
    const struct site *site;
    const struct keeper_request *request;
    char *folder;
    bool has_folder;
    struct host_log record;
    struct host_log launcher;
    struct rank_log *ranks;
    size_t rank_count;
};

void record_format_event(struct buffer *line, const char *name, const char *members)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    buffer_printf(line, "{\"event\": \"%s\", %s%s\"ms\": %" PRId64 "}\n", name, members,
                  *members ? ", " : "", (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

struct ended_job {
    char *folder;
    time_t time;
};

static int latest_first(const void *left, const void *right)
{
    const struct ended_job *one = left;
    const struct ended_job *other = right;
    if (one->time != other->time)
        return one->time > other->time ? -1 : 1;
    return strcmp(other->folder, one->folder);
}

/* Each kind is counted apart, so that a few quick launches cannot cost a long job its only logs. */
static void remove_old_jobs(const struct site *site, bool of_detached)
{
    AUTO(string_list) ids = place_ids(site);
    AUTO_FREE struct ended_job *ended = xcalloc(ids.count, sizeof(*ended));
    size_t count = 0;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *folder = place_folder(site, ids.items[i]);
        AUTO_FREE char *mark = xformat("%s/" DETACHED_MARK, folder);
        AUTO_FREE char *record = xformat("%s/" JOB_RECORD_FILE, folder);
        struct stat status = {0};
        stat(record, &status);
        if ((access(mark, F_OK) == 0) == of_detached && !place_has_keeper(site, ids.items[i]))
            ended[count++] = (struct ended_job){TAKE(folder), status.st_mtime};
    }
    qsort(ended, count, sizeof(*ended), latest_first);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *folder = ended[i].folder;
        AUTO_FREE char *parent = path_parent(folder);
        if (i + 1 >= KEPT_JOBS && tree_remove(folder, &(struct error){0}) == 0)
            rmdir(parent);
    }
}

static void make_file(const struct scribe *scribe, const char *name, off_t size)
{
    AUTO_FREE char *path = xformat("%s/%s", scribe->folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (size)
        posix_fallocate(fd, 0, size);
    close(fd);
}

/* Never the prefix itself, which a destroy may have removed. */
static void make_folder(struct scribe *scribe)
{
    AUTO_FREE char *of_job = path_parent(scribe->folder);
    AUTO_FREE char *of_jobs = path_parent(of_job);
    mkdir(of_jobs, 0700);
    mkdir(of_job, 0700);
    scribe->has_folder = mkdir(scribe->folder, 0700) == 0;
    if (!scribe->has_folder)
        return;
    if (place_listen_in_folder(scribe->folder, LISTENER_FD))
        write_all(STDIN_FILENO, "!", 1);
    close(LISTENER_FD);
    if (scribe->request->will_detach)
        make_file(scribe, DETACHED_MARK, 0);
    /* Given back at the end, as room for the last lines of a job that has filled the disk. */
    make_file(scribe, RESERVE_FILE, (off_t)(scribe->request->own_rank_count + 2) * RESERVE_PER_LOG);
}

static struct rank_log *log_of_rank(struct scribe *scribe, uint32_t number)
{
    for (size_t i = 0; i < scribe->rank_count; i++)
        if (scribe->ranks[i].rank == number)
            return &scribe->ranks[i];
    struct rank_log *rank = APPEND(scribe->ranks, scribe->rank_count);
    rank->rank = number;
    rank->log.path = xformat("%s/rank%u.%s.log", scribe->folder, number, scribe->site->host_name);
    return rank;
}

/* In whole lines, since both of a rank's streams go to one log. */
static void take_output(struct rank_log *rank, bool is_diagnostics, const char *data, size_t size)
{
    struct buffer *partial = &rank->partial_lines[is_diagnostics];
    size_t whole = output_whole_lines(data, size);
    size_t rest = whole ? size - whole : 0;
    buffer_append(partial, data, size);
    if (whole || partial->size > MAX_LINE) {
        host_log_append(&rank->log, partial->data, partial->size - rest);
        buffer_consume(partial, partial->size - rest);
    }
    if (!is_diagnostics)
        return;
    buffer_append(&rank->last_words, data, size);
    if (rank->last_words.size > KEPT_LAST_WORDS)
        buffer_consume(&rank->last_words, rank->last_words.size - KEPT_LAST_WORDS);
}

static void end_lines(struct rank_log *rank)
{
    for (size_t i = 0; i < COUNT_OF(rank->partial_lines); i++)
        if (rank->partial_lines[i].size)
            take_output(rank, i, "\n", 1);
}

static void take_frame(struct scribe *scribe, const struct frame *frame)
{
    if (frame->type == SCRIBE_RECORD)
        host_log_append(&scribe->record, frame->payload, frame->size);
    else if (frame->type == SCRIBE_LAUNCHER)
        host_log_append(&scribe->launcher, frame->payload, frame->size);
    else if (frame->type == JOB_RANK_OUTPUT || frame->type == JOB_RANK_DIAGNOSTICS)
        take_output(log_of_rank(scribe, frame->id), frame->type == JOB_RANK_DIAGNOSTICS,
                    frame->payload, frame->size);
    else if (frame->type == JOB_RANK_EXIT)
        end_lines(log_of_rank(scribe, frame->id));
}

static void flush_logs(struct scribe *scribe)
{
    for (size_t i = 0; i < scribe->rank_count; i++)
        host_log_flush(&scribe->ranks[i].log);
    host_log_flush(&scribe->launcher);
    host_log_flush(&scribe->record);
}

/* Returns when the keeper has said so, or has died. */
static void take_frames(struct scribe *scribe)
{
    struct channel keeper;
    channel_open(&keeper, STDIN_FILENO, STDIN_FILENO);
    while (keeper.is_open) {
        AUTO(polls) polls = {0};
        struct frame frame;
        channel_watch(&keeper, &polls);
        poll(polls.fds, polls.count, RETRY_MS);
        channel_read(&keeper, &polls);
        while (channel_next(&keeper, PROTOCOL_MAX_START, &frame)) {
            if (frame.type == SCRIBE_FINISH)
                return;
            take_frame(scribe, &frame);
        }
        if (!scribe->has_folder)
            make_folder(scribe);
        flush_logs(scribe);
    }
}

static void finish(struct scribe *scribe)
{
    AUTO_FREE char *reserve = xformat("%s/" RESERVE_FILE, scribe->folder);
    unlink(reserve);
    for (struct rank_log *rank = scribe->ranks; rank < scribe->ranks + scribe->rank_count; rank++) {
        AUTO_FREE char *path = xformat("%s/" JOB_LAST_WORDS_START "%u", scribe->folder, rank->rank);
        end_lines(rank);
        struct host_log last_words = {.path = path};
        host_log_append(&last_words, rank->last_words.data, rank->last_words.size);
        host_log_flush(&last_words);
        host_log_release(&last_words);
    }
    AUTO(buffer) line = {0};
    record_format_event(&line, "gone", "");
    host_log_append(&scribe->record, line.data, line.size);
    flush_logs(scribe);
    AUTO_FREE char *socket_path = xformat("%s/" PLACE_SOCKET, scribe->folder);
    unlink(socket_path);
}

static _Noreturn void write_job(const struct site *site, const struct keeper_request *request)
{
    static struct scribe scribe;
    int state = prefix_inspect(site, &(struct error){0});
    if (state != PREFIX_OURS && state != PREFIX_UNMARKED)
        _exit(0);
    char *folder = place_folder(site, request->id);
    scribe = (struct scribe){
        site, request, folder,
        .record = {.path = xformat("%s/" JOB_RECORD_FILE, folder), .is_precious = true},
        .launcher.path = request->place ? xformat("%s/daemon.%s.log", folder, site->host_name)
                                        : xformat("%s/mpirun.log", folder)};
    remove_old_jobs(site, request->will_detach);
    take_frames(&scribe);
    finish(&scribe);
    _exit(0);
}

int scribe_start(struct channel *channel, const struct site *site,
                 const struct keeper_request *request)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fork() == 0) {
        descriptors_keep((int[]){ends[1], -1, -1, listener}, LISTENER_FD + 1);
        prctl(PR_SET_NAME, "nccl-scribe");
        write_job(site, request);
    }
    close(ends[1]);
    channel_open(channel, ends[0], ends[0]);
    return listener;
}
