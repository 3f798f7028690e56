/* Shared memory and the login's limits. */
#include <math.h>
#include <strings.h>

#include "common/units.h"
#include "hardware/settings.h"
#include "rules.h"

enum {
    SHM_SEGMENT = 10 << 20,
    SHM_FOR_A_GPU = 128 << 20, /* NVIDIA advises 1 GB, for hosts of eight */
    MIN_SHM = 256 << 20,
    MIN_FILES = 256,
    FILES_FOR_A_RANK = 4,
};

static struct size_text size_of(double bytes)
{
    return size_to_text((uint64_t)fmin(fmax(bytes, 0), 1e18));
}

/* From 2.24 NCCL can share memory through the driver instead, and over NVLink it needs little. */
static bool shm_is_fatal(const struct host_check *host, double room)
{
    const struct facts *facts = host->facts;
    int ranks = host_slots(host);
    int segments = fact_is(facts, "nvlink", "gpu/0/peer/1") ? 1 : ranks;
    return host_runs_nccl(host, NULL) && ranks > 1 && room < (double)SHM_SEGMENT * segments &&
           !nccl_is_at_least(facts, 2, 24, 0) && !nccl_number(facts, "NCCL_SHM_DISABLE", 0);
}

static void check_shm(const struct host_check *host)
{
    double writable = fact_number(host->facts, "shm/writable");
    double size = fact_number(host->facts, "shm/size");
    double room = writable == 0 ? 0 : fact_number(host->facts, "shm/free");
    double wanted = fmax(MIN_SHM, (double)SHM_FOR_A_GPU * host->facts->usable_gpus);
    enum severity severity = error_if(shm_is_fatal(host, room));
    if (isnan(writable))
        host_report(host, SEVERITY_UNKNOWN, FINDING_SHM_SMALL, "",
                    "the size of /dev/shm cannot be read");
    else if (writable == 0)
        host_report(host, severity, FINDING_SHM_SMALL,
                    "sudo mount -t tmpfs -o mode=1777 tmpfs /dev/shm",
                    "/dev/shm is absent or not writable");
    else if (size < wanted)
        host_report(host, severity, FINDING_SHM_SMALL,
                    "sudo mount -o remount,size=8G /dev/shm # or start the container with "
                    "--shm-size=8g",
                    "/dev/shm holds only %s, and ranks on one host should have %s to share",
                    size_of(size).text, size_of(wanted).text);
    else if (room < wanted / 2)
        host_report(host, severity, FINDING_SHM_SMALL,
                    "remove what dead jobs left there; `ls -lhS /dev/shm` lists it",
                    "/dev/shm has only %s free, of %s", size_of(room).text, size_of(size).text);
}

static void check_limits(const struct host_check *host, size_t ranks)
{
    const struct facts *facts = host->facts;
    if (fact_is(facts, "unlimited", "limits/stack") && host_runs_nccl(host, NULL) &&
        !nccl_is_at_least(facts, 2, 28, 0))
        host_report(host, SEVERITY_WARNING, FINDING_STACK_LIMIT,
                    "echo '* soft stack 8192' | sudo tee /etc/security/limits.d/zz-stack.conf",
                    "with an unlimited stack, threads get only 2 MB, which NCCL before 2.28 can "
                    "overrun");
    double files = fact_number(facts, "limits/files");
    size_t wanted = MIN_FILES + FILES_FOR_A_RANK * ranks;
    if (files < (double)wanted)
        host_report(host, SEVERITY_WARNING, FINDING_FILES_LIMIT,
                    "sudo sh -c 'ulimit -n 1048576 && echo \"* - nofile 1048576\" "
                    ">/etc/security/limits.d/zz-nofile.conf'",
                    "a process may open %.0f files, and a job of %zu rank%s can need %zu", files,
                    ranks, plural(ranks), wanted);
    const char *removes = fact_text_or(facts, "", "system/remove_ipc");
    if ((strcasecmp(removes, "yes") == 0 || strcasecmp(removes, "true") == 0) &&
        fact_number(facts, "system/root") != 1 && host_runs_nccl(host, NULL))
        host_report(host, SEVERITY_NOTE, FINDING_REMOVE_IPC, "sudo loginctl enable-linger $USER",
                    "logind has RemoveIPC=yes, so a job that outlives your last login loses its "
                    "shared memory");
}

void check_system(const struct check *check)
{
    size_t ranks = 0;
    FOR_EACH_HOST (host, check)
        ranks += (size_t)host_slots(host);
    FOR_EACH_HOST (host, check) {
        check_shm(host);
        check_limits(host, ranks);
    }
}
