#include "running.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/prefix.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

/* A record is named ID@HOST@RANDOM. Its lines are the boot id, if it is locked, and the command. */
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

enum {
    TOUCH_SECONDS = 1,
    WATCH_SECONDS = 15,
    FORGET_SECONDS = 3600,
    MAX_RECORD = 1024,
    MAKE_ATTEMPTS = 5,
};

int running_record_make(const struct site *site, const char *id, const char *command,
                        struct running_record *record, struct error *error)
{
    int state = prefix_inspect(site, error);
    if (state != PREFIX_OURS && state != PREFIX_UNMARKED)
        return 0;
    AUTO_FREE char *folder = xformat("%s/" RUNNING_FOLDER, site->prefix);
    /* A job that ends meanwhile removes the empty folder. */
    for (int i = 0; i < MAKE_ATTEMPTS && !record->path; i++) {
        AUTO_FREE char *path = xformat("%s/%s@%s@XXXXXX", folder, id, site->host_name);
        if (mkdir(folder, 0700) < 0 && errno != EEXIST)
            break;
        record->fd = mkostemp(path, O_CLOEXEC);
        if (record->fd >= 0)
            record->path = TAKE(path);
    }
    if (!record->path)
        return error_errno(error, "cannot record the job in %s", folder);
    AUTO_FREE char *boot = first_line(BOOT_ID);
    dprintf(record->fd, "%s\n%s", flock(record->fd, LOCK_EX | LOCK_NB) == 0 ? boot : "", command);
    fsync(record->fd);
    return 0;
}

static _Noreturn void *touch(void *context)
{
    const struct running_record *record = context;
    for (;;) {
        sleep(TOUCH_SECONDS);
        futimens(record->fd, NULL);
    }
}

/* A thread, since a hung disk must not keep the supervisor from ending the job. */
void running_record_keep_fresh(struct running_record *record)
{
    pthread_t thread;
    if (record->path)
        pthread_create(&thread, NULL, touch, record);
}

static void remove_record(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    unlink(path);
    rmdir(folder);
}

void running_record_remove(const struct running_record *record)
{
    if (!record->path)
        return;
    /* Closed first, or NFS would keep the file under another name. */
    close(record->fd);
    remove_record(record->path);
}

enum liveness {
    ALIVE,
    DEAD,
    IN_DOUBT,
};

/* Opens the record each time, since only that makes NFS look again. */
static int read_record(const char *path, struct timespec *touched, char **command,
                       struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESTALE ? DEAD
                                                  : error_errno(error, "cannot read %s", path);
    char text[MAX_RECORD + 1] = "";
    struct stat status = {0};
    read_full(fd, text, MAX_RECORD);
    fstat(fd, &status);
    char *rest = text;
    const char *its_boot = strsep(&rest, "\n");
    *command = xstrdup(rest ? rest : "");

    AUTO_FREE char *boot = first_line(BOOT_ID);
    int liveness = IN_DOUBT;
    if (*boot && strcmp(its_boot, boot) == 0) {
        if (flock(fd, LOCK_SH | LOCK_NB) == 0)
            liveness = DEAD;
        else if (errno == EWOULDBLOCK)
            liveness = ALIVE;
    }
    /* By change and not by age, since the hosts' clocks may differ. */
    if (liveness == IN_DOUBT && touched->tv_sec &&
        memcmp(touched, &status.st_mtim, sizeof(*touched)) != 0)
        liveness = ALIVE;
    *touched = status.st_mtim;
    close(fd);
    return liveness;
}

static bool is_listed(const struct running_jobs *jobs, const char *id)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (strcmp(jobs->items[i].id, id) == 0)
            return true;
    return false;
}

struct search {
    const struct site *site;
    enum running_scope scope;
    struct running_jobs *jobs;
    bool is_last_round;
};

/* Returns 1 if the record has to be watched for longer. */
static int check_record(const struct search *search, const char *name, struct timespec *touched,
                        struct error *error)
{
    const char *id_end = strchr(name, '@');
    const char *host_end = strrchr(name, '@');
    if (id_end == host_end)
        return 0;
    AUTO_FREE char *id = xstrndup(name, (size_t)(id_end - name));
    AUTO_FREE char *host = xstrndup(id_end + 1, (size_t)(host_end - id_end - 1));
    bool is_here = strcmp(host, search->site->host_name) == 0;
    if ((!is_here && search->scope == RUNNING_ON_THIS_HOST) || is_listed(search->jobs, id))
        return 0;

    AUTO_FREE char *path = xformat("%s/" RUNNING_FOLDER "/%s", search->site->prefix, name);
    AUTO_FREE char *command = NULL;
    int liveness = read_record(path, touched, &command, error);
    if (liveness < 0)
        return -1;
    if (liveness == IN_DOUBT && !search->is_last_round)
        return 1;
    /* Another host that has fallen silent may only be stalled, so its record stays a while. */
    if (liveness == ALIVE)
        *APPEND(search->jobs->items, search->jobs->count) =
            (struct running_job){TAKE(id), TAKE(host), TAKE(command)};
    else if (liveness == DEAD || is_here || time(NULL) - touched->tv_sec > FORGET_SECONDS)
        remove_record(path);
    return 0;
}

int running_jobs_list(const struct site *site, enum running_scope scope, struct running_jobs *jobs,
                      struct error *error)
{
    AUTO_FREE char *folder = xformat("%s/" RUNNING_FOLDER, site->prefix);
    AUTO(string_list) names = {0};
    if (folder_list(folder, &names, error) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    AUTO_FREE struct timespec *touched = xcalloc(names.count, sizeof(*touched));
    struct search search = {site, scope, jobs, false};
    double deadline = clock_seconds() + WATCH_SECONDS;
    for (;;) {
        bool is_in_doubt = false;
        search.is_last_round = clock_seconds() > deadline;
        for (size_t i = 0; i < names.count; i++) {
            int result = check_record(&search, names.items[i], &touched[i], error);
            if (result < 0)
                return -1;
            is_in_doubt |= result;
        }
        if (!is_in_doubt)
            return 0;
        task_still_working();
        usleep(250000);
    }
}

void running_jobs_release(struct running_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        free(jobs->items[i].id);
        free(jobs->items[i].host);
        free(jobs->items[i].command);
    }
    free(jobs->items);
    *jobs = (struct running_jobs){0};
}

int task_list_jobs(struct task_call *call, struct error *error)
{
    AUTO(running_jobs) jobs = {0};
    enum running_scope scope = list_jobs_request_get(&call->arguments).with_sharing_hosts
                                   ? RUNNING_UNDER_PREFIX
                                   : RUNNING_ON_THIS_HOST;
    if (running_jobs_list(call->site, scope, &jobs, error) < 0)
        return -1;
    for (size_t i = 0; i < jobs.count; i++)
        listed_job_put(&call->output, &(struct listed_job){jobs.items[i].id, jobs.items[i].host,
                                                           jobs.items[i].command});
    return 0;
}
