/* The wrapper around a rank, with its program's end timed to the worst moment. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "remote/agent/job/job.h"
#include "scratch.h"

enum {
    PROGRAM_PIPES = 4 /* with the one that tells of its start */
};

static int closed_pipes;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names */
ssize_t __real_read(int fd, void *data, size_t size);
ssize_t __wrap_read(int fd, void *data, size_t size);
pid_t __real_waitpid(pid_t pid, int *status, int options);
pid_t __wrap_waitpid(pid_t pid, int *status, int options);

ssize_t __wrap_read(int fd, void *data, size_t size)
{
    struct stat status;
    ssize_t got = __real_read(fd, data, size);
    closed_pipes += got == 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
    return got;
}

/* Lets the program end right after the wrapper has found it still running. */
pid_t __wrap_waitpid(pid_t pid, int *status, int options)
{
    pid_t ended = __real_waitpid(pid, status, options);
    if (closed_pipes == PROGRAM_PIPES && ended == 0) {
        siginfo_t info;
        close(open("go", O_WRONLY));
        waitid(P_ALL, 0, &info, WEXITED | WNOWAIT);
    }
    return ended;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */

static void write_rank_file(const char *script)
{
    AUTO(buffer) file = {0};
    AUTO(string_list) words = {0};
    struct error error;
    wire_put_list(&file, &words);
    environment_encode(&(struct environment){0}, &file);

    string_list_add(&words, "/bin/sh");
    string_list_add(&words, "-c");
    string_list_add(&words, script);
    rank_request_put(&file, &(struct rank_request){.words = words});
    assert_int_equal(file_replace("rank", file.data, file.size, 0600, &error), 0);
}

/* A process that exits closes its pipes a moment before its parent can reap it. */
static void an_end_after_the_pipes_have_closed_is_noticed(void **state)
{
    write_rank_file("exec >&- 2>&- 9>&-; read -r word <go; exit 7");
    free(write_scratch(state, "reports", ""));
    assert_int_equal(mkfifo("go", 0600), 0);
    pid_t wrapper = fork();
    if (wrapper == 0) {
        setenv(JOB_FOLDER_VARIABLE, *state, 1);
        setenv("OMPI_COMM_WORLD_RANK", "0", 1);
        alarm(30);
        _exit(rank_main());
    }
    int status;
    assert_int_equal(waitpid(wrapper, &status, 0), wrapper);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(an_end_after_the_pipes_have_closed_is_noticed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
