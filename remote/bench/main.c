/* nccl-bench: starts MPI, and turns each kind of failure into one line and an exit status. */
#include <fcntl.h>
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/text.h"
#include "engine.h"
#include "group.h"
#include "options.h"
#include "rounds.h"
#include "sweep.h"

/* One constant, which nccl-orchestrate finds in this program's file. */
#define TEXT_OF(number) #number
#define BUILT_FOR(major) "\nBuilt for Open MPI " TEXT_OF(major)

#define EXIT_USAGE 2
#define FINALIZE_SECONDS 15
#define FIRST_DESCRIPTORS 64 /* PMIx's socket is among them */

#define SLACK_PER_RANK_NS 250000UL
#define MOST_SLACK_NS 20000000UL

/*
 * While it starts and ends, Open MPI wakes every 100 microseconds to see if the others have come.
 * Where many ranks share processors, that starves the ones that it waits for.
 */
static void lengthen_sleeps(void)
{
    const char *ranks = getenv("OMPI_COMM_WORLD_SIZE");
    unsigned long slack = ranks ? strtoul(ranks, NULL, 10) * SLACK_PER_RANK_NS : 0;
    prctl(PR_SET_TIMERSLACK, slack < MOST_SLACK_NS ? slack : MOST_SLACK_NS);
}

/* PMIx leaves Nagle's algorithm on, so its last requests to the daemon wait 40 ms for an ACK. */
static void send_without_delay(void)
{
    for (int fd = STDERR_FILENO + 1; fd < FIRST_DESCRIPTORS; fd++)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* For a failure that the other processes do not know of, and would wait on for ever. */
static _Noreturn void abort_job(int exit_status, const char *cause)
{
    fprintf(stderr, "nccl-bench: %s: %s\n", host_name(), cause);
    MPI_Abort(MPI_COMM_WORLD, exit_status);
    _exit(exit_status);
}

static void on_mpi_error(UNUSED MPI_Comm *group, int *code, ...)
{
    char cause[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*code, cause, &length);
    abort_job(EXIT_FAILURE, cause);
}

/*
 * For a failure that every process knows of. The controller keeps each rank's output apart,
 * so for it the hosts at fault speak for themselves, and the others say nothing.
 */
static int fail_together(const struct options *options, int exit_status, const struct error *error)
{
    AUTO_FREE char *own_start = xformat("%s: ", host_name());
    if (options->prints_own_errors && text_starts_with(error->text, own_start))
        fprintf(stderr, "nccl-bench: %s\n", error->text + strlen(own_start));
    else if (!options->prints_own_errors && group_process(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "nccl-bench: %s\n", error->text);
    return exit_status;
}

static int run_engine(struct engine *engine, struct options *options)
{
    struct error error;
    int status = 0;
    if (engine->is_old_library)
        status = options_fit_old_library(options, engine->library, &error);
    if (group_agree(MPI_COMM_WORLD, status, &error) < 0)
        return fail_together(options, EXIT_FAILURE, &error);
    /* Hosts may have different NCCLs, and all must skip what the oldest lacks. */
    MPI_Allreduce(MPI_IN_PLACE, &options->datatypes.last, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &options->reductions.last, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);

    enum sweep_outcome outcome = sweep_run(engine, MPI_COMM_WORLD, options, &error);
    if (outcome == SWEEP_BROKEN)
        abort_job(EXIT_FAILURE, error.text);
    return outcome == SWEEP_PASSED ? EXIT_SUCCESS : fail_together(options, EXIT_FAILURE, &error);
}

static int run_rounds(struct engine *engine, const struct options *options)
{
    struct error error;
    enum rounds_outcome outcome = rounds_run(engine, options, &error);
    if (outcome == ROUNDS_BROKEN)
        abort_job(EXIT_FAILURE, error.text);
    if (outcome == ROUNDS_BAD_INPUT)
        fprintf(stderr, "nccl-bench: %s\n", error.text);
    return outcome == ROUNDS_DONE ? EXIT_SUCCESS : EXIT_USAGE;
}

/* All of `job` call it. It fails on all of them or on none, as group_agree does. */
static struct engine *engine_open(const struct options *options, UNUSED MPI_Comm job,
                                  struct error *error)
{
    if (options->backend == BACKEND_HOST)
        return host_engine_open();
#ifdef WITHOUT_CUDA
    error_format(error,
                 "%s: this build has no GPU benchmark, because it was made without cuda.h and "
                 "nccl.h; rebuild with them, or measure the network with --backend host",
                 host_name());
    return NULL;
#else
    return nccl_engine_open(options->gpus, job, error);
#endif
}

static int run(struct options *options, int usage_status, bool can_record, struct error *error)
{
    if (usage_status == 0)
        usage_status =
            options_fit_ranks(options, group_size(MPI_COMM_WORLD) * options->gpus, error);
    if (usage_status == 0 && !can_record &&
        (options->takes_groups || group_process(MPI_COMM_WORLD) == 0))
        usage_status = error_set(error, "--records-fd: descriptor %d is not open for writing",
                                 options->records_fd);
    /* Groups must not depend on a path between two hosts that no group has. */
    if (options->takes_groups && usage_status < 0)
        abort_job(EXIT_USAGE, error->text);
    if (!options->takes_groups && group_agree(MPI_COMM_WORLD, usage_status, error) < 0)
        return fail_together(options, EXIT_USAGE, error);
    if (*options->idle_flags && group_process(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "# Without effect beside the other options:%s\n", options->idle_flags);

    struct engine *engine = engine_open(options, MPI_COMM_WORLD, error);
    if (!engine)
        return fail_together(options, EXIT_FAILURE, error);
    int exit_status =
        options->takes_groups ? run_rounds(engine, options) : run_engine(engine, options);
    engine_close(engine);
    return exit_status;
}

static bool is_writable(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

static volatile sig_atomic_t final_status;

static void on_finalize_timeout(UNUSED int number)
{
    _exit(final_status);
}

/*
 * Open MPI's progress thread misses the word to stop if it is between two turns of its loop, as on
 * a busy host, and MPI_Finalize then waits an hour for it. By then mpirun has been told of our end.
 */
static int finalize(int exit_status)
{
    fflush(NULL);
    final_status = exit_status;
    signal(SIGALRM, on_finalize_timeout);
    alarm(FINALIZE_SECONDS);
    lengthen_sleeps();
    send_without_delay();
    MPI_Finalize();
    return exit_status;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error;
    int usage_status = options_parse(&options, argc, argv, &error);
    if (options.wants_help) {
        fputs(options_help, stdout);
        puts(BUILT_FOR(OMPI_MAJOR_VERSION));
        return EXIT_SUCCESS;
    }
    /* Before MPI opens descriptors of its own, one of which could get this number. */
    bool can_record = options.records_fd < 0 || is_writable(options.records_fd);
    signal(SIGPIPE, SIG_IGN);
    if (options.takes_groups && usage_status == 0 && options.records_fd >= 0 && can_record)
        rounds_start_pulse(options.records_fd);

    lengthen_sleeps();
    MPI_Init(NULL, NULL);
    prctl(PR_SET_TIMERSLACK, 0UL);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);

    int exit_status = run(&options, usage_status, can_record, &error);
    /* mpirun kills the job at the first failed exit, so the reason must be out before any. */
    if (!options.takes_groups)
        MPI_Barrier(MPI_COMM_WORLD);
    return finalize(exit_status);
}
