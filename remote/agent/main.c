/* nccl-agent: the controller's hands on a host. It is also mpirun's rsh and each rank's wrapper. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/files.h"
#include "common/text.h"
#include "job/job.h"
#include "serve.h"
#include "tree/relay.h"

enum {
    LONGEST_PING_MS = 60000
};

static int print_checksum(void)
{
    struct stat status = {0};
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    fstat(fd, &status);
    size_t size = (size_t)status.st_size;
    const void *self = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (self == MAP_FAILED) {
        fputs("cannot read /proc/self/exe\n", stderr);
        return 1;
    }
    return puts(checksum_of(self, size).hex) < 0;
}

static int serve_at(struct site site, int ping_ms)
{
    const char *home = getenv("HOME");
    site.home = home ? home : "/";
    return chdir(site.home) < 0 && chdir("/") < 0 ? 1 : serve(&site, ping_ms);
}

int main(int argc, char **argv)
{
    const char *role = argc ? path_name(argv[0]) : "";
    if (strcmp(role, JOB_RSH_NAME) == 0)
        return rsh_main(argc, argv);
    if (strcmp(role, JOB_RANK_NAME) == 0)
        return rank_main();
    if (argc == 2 && strcmp(argv[1], "checksum") == 0)
        return print_checksum();
    if (argc == 3 && strcmp(argv[1], "serve-files") == 0)
        return relay_serve_folder(argv[2]);

    /* In a container, or under a keeper. */
    if (argc == 4 && (strcmp(argv[1], "serve-inside") == 0 || strcmp(argv[1], "serve-job") == 0)) {
        prctl(PR_SET_NAME, "nccl-agent");
        return serve_at((struct site){.prefix = argv[2],
                                      .host_name = argv[3],
                                      .is_container = strcmp(argv[1], "serve-inside") == 0},
                        LONGEST_PING_MS);
    }

    uint64_t ping_ms;
    bool is_temporary = argc == 6 && strcmp(argv[1], "serve-once") == 0;
    if (argc != 6 || (!is_temporary && strcmp(argv[1], "serve") != 0) ||
        !text_to_number(argv[5], LONGEST_PING_MS, &ping_ms)) {
        fputs("nccl-agent is started by nccl-orchestrate, not by hand\n", stderr);
        return 2;
    }
    if (is_temporary)
        unlink(argv[0]);
    printf("\n%s ready\n", argv[2]);
    fflush(stdout);
    return serve_at((struct site){.prefix = argv[3], .host_name = argv[4]}, (int)ping_ms);
}
