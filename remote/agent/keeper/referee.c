#include "referee.h"

enum {
    /* mpirun normally ends a failed job in a second or two. */
    ABORT_SECONDS = 5,
    SHUTDOWN_SECONDS = 15,
    LATE_REPORT_SECONDS = 10,
};

static void note_failure(struct referee *referee, double now)
{
    if (referee->first_failure == 0)
        referee->first_failure = now;
}

void referee_rank_ended(struct referee *referee, uint32_t place, struct rank_exit ending,
                        double now)
{
    if (++referee->ended_ranks == referee->rank_count)
        referee->last_end = now;
    if (ending.status)
        note_failure(referee, now);
    if (ending.status && !ending.told_to_stop && referee->blamed == NO_HOST)
        referee->blamed = place;
}

void referee_launcher_ended(struct referee *referee, uint32_t place, uint32_t status,
                            bool have_ranks_ended, double now)
{
    if (place == 0) {
        referee->mpirun_end = now;
        referee->mpirun_status = status;
    } else if (!have_ranks_ended) {
        if (status && referee->first_failure == 0 && referee->mpirun_end == 0) {
            referee->has_daemon_failed = true;
            referee->blamed = place;
        }
        note_failure(referee, now);
    }
}

void referee_stop(struct referee *referee, enum kept_ending reason, uint32_t asker, double deadline)
{
    if (!referee->stop_reason && (referee->first_failure > 0 || referee->last_end > 0))
        return;
    if (!referee->stop_reason || deadline < referee->stop_deadline)
        referee->stop_deadline = deadline;
    if (referee->stop_reason)
        return;
    referee->stop_reason = reason;
    if (reason == KEPT_DISCONNECTED || reason == KEPT_ABANDONED)
        referee->blamed = asker;
}

static bool has_passed(double time, double seconds, double now)
{
    return time > 0 && now - time >= seconds;
}

enum kept_ending referee_decide(const struct referee *referee, double now)
{
    bool have_ranks_ended = referee->last_end > 0;
    bool has_mpirun_ended = referee->mpirun_end > 0;
    if (referee->stop_reason)
        return have_ranks_ended || has_mpirun_ended || now >= referee->stop_deadline
                   ? referee->stop_reason
                   : KEPT_RUNNING;
    if (referee->has_daemon_failed)
        return KEPT_DAEMON_FAILED;
    if (referee->mpirun_status || has_passed(referee->first_failure, ABORT_SECONDS, now))
        return KEPT_FAILED;
    if (referee->first_failure > 0)
        return has_mpirun_ended && have_ranks_ended ? KEPT_FAILED : KEPT_RUNNING;
    /* The ranks' own word stands, if mpirun only hangs in shutting down. */
    if (have_ranks_ended)
        return has_mpirun_ended || has_passed(referee->last_end, SHUTDOWN_SECONDS, now)
                   ? KEPT_SUCCEEDED
                   : KEPT_RUNNING;
    if (has_mpirun_ended)
        return has_passed(referee->mpirun_end, LATE_REPORT_SECONDS, now) ? KEPT_FAILED
                                                                         : KEPT_RUNNING;
    return has_passed(referee->deadline, 0, now) ? KEPT_TIMED_OUT : KEPT_RUNNING;
}
