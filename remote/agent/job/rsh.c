#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/open_mpi.h"
#include "common/text.h"
#include "job.h"

int rsh_main(int argc, char **argv)
{
    const char *folder = getenv(JOB_FOLDER_VARIABLE);
    int reports = folder && argc > 2 ? job_reports_open(folder, O_WRONLY) : -1;
    if (reports < 0) {
        fputs(JOB_RSH_NAME " works only under the mpirun that nccl-orchestrate starts\n", stderr);
        return 1;
    }
    /* Options meant for ssh, from plm_rsh_args, come before the host. */
    for (; argc > 3 && !text_starts_with(argv[1], MPI_HOST_NAME_START); argc--)
        argv++;
    /* As for ssh, the words after the host are one shell command. */
    AUTO_FREE char *command =
        string_list_join(&(struct string_list){argv + 2, (size_t)argc - 2}, " ");
    AUTO(buffer) request = {0};
    daemon_launch_put(&request, &(struct daemon_launch){argv[1], command});
    uint32_t id = (uint32_t)getpid();
    return job_report(reports, JOB_DAEMON_PART, id, request.data, request.size) < 0 ||
           job_report(reports, JOB_DAEMON_END, id, "", 0) < 0;
}
