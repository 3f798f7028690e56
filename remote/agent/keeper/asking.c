/* The tasks of `jobs` and `stop`. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/clock.h"
#include "common/frame.h"
#include "common/keeper.h"
#include "place.h"

enum {
    MAX_RECORD = 1 << 20,
    /* Beyond the time for a checkpoint: the hub may have to give up a lost host first. */
    ENDING_SECONDS = 90,
    POLL_MICROSECONDS = 100000,
};

/* A keeper's own copy is ahead of the file, and is there on a full disk too. */
static bool ask_keeper(const struct site *site, const char *id, struct buffer *record)
{
    uint8_t type;
    int keeper = place_connect(site, id);
    if (keeper < 0)
        return false;
    bool has_answered = frame_write(keeper, ORDER_SEND_RECORD, 0, NULL, 0) == 0 &&
                        frame_read(keeper, MAX_RECORD, &type, record) == 0;
    close(keeper);
    return has_answered;
}

int task_survey_jobs(struct task_call *call, UNUSED struct error *error)
{
    const char *only = wire_get_text(&call->arguments);
    AUTO(string_list) ids = place_ids(call->site);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        if (*only && strcmp(id, only) != 0)
            continue;
        AUTO(buffer) answer = {0};
        AUTO_FREE char *folder = place_folder(call->site, id);
        AUTO_FREE char *path = xformat("%s/" JOB_RECORD_FILE, folder);
        bool has_answered = ask_keeper(call->site, id, &answer);
        /* In this order, so that the file of a keeper that was not met is complete. */
        bool has_keeper = has_answered || place_has_keeper(call->site, id);
        AUTO_FREE char *record = has_answered ? buffer_take(&answer) : file_start(path, MAX_RECORD);
        kept_job_put(&call->output, &(struct kept_job){id, has_keeper, record});
        task_still_working();
    }
    return 0;
}

static bool is_running(const struct site *site, const char *id)
{
    AUTO(buffer) record = {0};
    return ask_keeper(site, id, &record) ? !strstr(buffer_text(&record), "\n{\"event\": \"gone\"")
                                         : place_has_keeper(site, id);
}

int task_stop_job(struct task_call *call, struct error *error)
{
    struct stop_request request = stop_request_get(&call->arguments);
    signal(SIGPIPE, SIG_IGN);
    int keeper = place_connect(call->site, request.id);
    if (keeper >= 0) {
        frame_write(keeper, ORDER_STOP, request.seconds, NULL, 0);
        close(keeper);
    }
    double deadline = clock_seconds() + request.seconds + ENDING_SECONDS;
    while (is_running(call->site, request.id)) {
        if (clock_seconds() > deadline)
            return error_set(error, "its keeper does not answer");
        task_still_working();
        usleep(POLL_MICROSECONDS);
    }
    return 0;
}
