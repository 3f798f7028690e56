/* Shared memory and the login's limits. */
#include <math.h>
#include <strings.h>

#include "common/units.h"
#include "hardware/settings.h"
#include "rules.h"

enum {
    SHM_SEGMENT = 10 << 20,
    SHM_FOR_A_GPU = 128 << 20, /* NVIDIA advises 1 GB, for hosts of eight */
    SHM_LEAST = 256 << 20,
    FILES_LEAST = 256,
    FILES_FOR_A_RANK = 4,
};

static struct size_text size_of(double bytes)
{
    return size_to_text((uint64_t)fmin(fmax(bytes, 0), 1e18));
}

/* From 2.24 NCCL can share memory through the driver instead, and over NVLink it needs little. */
static bool shm_is_fatal(const struct subject *subject, double room)
{
    const struct facts *facts = subject->facts;
    int ranks = subject_slots(subject);
    int segments = fact_is(facts, "nvlink", "gpu/0/peer/1") ? 1 : ranks;
    return subject_runs_nccl(subject, NULL) && ranks > 1 && room < (double)SHM_SEGMENT * segments &&
           !nccl_is_at_least(facts, 2, 24, 0) && !nccl_number(facts, "NCCL_SHM_DISABLE", 0);
}

static void judge_shm(const struct subject *subject)
{
    double writable = fact_number(subject->facts, "shm/writable");
    double size = fact_number(subject->facts, "shm/size");
    double room = writable == 0 ? 0 : fact_number(subject->facts, "shm/free");
    double wanted = fmax(SHM_LEAST, (double)SHM_FOR_A_GPU * subject->facts->usable_gpus);
    enum severity severity = error_if(shm_is_fatal(subject, room));
    if (isnan(writable))
        subject_report(subject, SEVERITY_UNKNOWN, FINDING_SHM_SMALL, "",
                       "the size of /dev/shm cannot be read");
    else if (writable == 0)
        subject_report(subject, severity, FINDING_SHM_SMALL,
                       "sudo mount -t tmpfs -o mode=1777 tmpfs /dev/shm",
                       "/dev/shm is absent or not writable");
    else if (size < wanted)
        subject_report(subject, severity, FINDING_SHM_SMALL,
                       "sudo mount -o remount,size=8G /dev/shm # or start the container with "
                       "--shm-size=8g",
                       "/dev/shm holds only %s, and ranks on one host should have %s to share",
                       size_of(size).text, size_of(wanted).text);
    else if (room < wanted / 2)
        subject_report(subject, severity, FINDING_SHM_SMALL,
                       "remove what dead jobs left there: ls -lhS /dev/shm",
                       "/dev/shm has only %s free, of %s", size_of(room).text, size_of(size).text);
}

static void judge_limits(const struct subject *subject, size_t ranks)
{
    const struct facts *facts = subject->facts;
    if (fact_is(facts, "unlimited", "limits/stack") && subject_runs_nccl(subject, NULL) &&
        !nccl_is_at_least(facts, 2, 28, 0))
        subject_report(subject, SEVERITY_WARNING, FINDING_STACK_LIMIT,
                       "echo '* soft stack 8192' | sudo tee /etc/security/limits.d/zz-stack.conf",
                       "with an unlimited stack, threads get only 2 MB, which NCCL before 2.28 can "
                       "overrun");
    double files = fact_number(facts, "limits/files");
    size_t wanted = FILES_LEAST + FILES_FOR_A_RANK * ranks;
    if (files < (double)wanted)
        subject_report(subject, SEVERITY_WARNING, FINDING_FILES_LIMIT,
                       "sudo sh -c 'ulimit -n 1048576 && echo \"* - nofile 1048576\" "
                       ">/etc/security/limits.d/zz-nofile.conf'",
                       "a process may open %.0f files, and a job of %zu rank%s can need %zu", files,
                       ranks, plural(ranks), wanted);
    const char *removes = fact_text_or(facts, "", "system/remove_ipc");
    if ((strcasecmp(removes, "yes") == 0 || strcasecmp(removes, "true") == 0) &&
        fact_number(facts, "system/root") != 1 && subject_runs_nccl(subject, NULL))
        subject_report(subject, SEVERITY_NOTE, FINDING_REMOVE_IPC,
                       "sudo loginctl enable-linger $USER",
                       "logind has RemoveIPC=yes, so a job that outlives your last login loses its "
                       "shared memory");
}

void check_system(const struct check *check)
{
    size_t ranks = 0;
    for (size_t i = 0; i < check->host_count; i++) {
        struct subject subject = subject_at(check, i);
        ranks += (size_t)subject_slots(&subject);
    }
    for (size_t i = 0; i < check->host_count; i++) {
        struct subject subject = subject_at(check, i);
        judge_shm(&subject);
        judge_limits(&subject, ranks);
    }
}
