/* The agent, in a child of the test, under a pretend clock and a pretend disk. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "common/frame.h"
#include "common/manifest.h"
#include "common/sync.h"
#include "remote/agent/serve.h"
#include "remote/agent/supervisor.h"
#include "scratch.h"

static const char contents[] = "what the disk has no room for";

static bool is_time_pretended;
static double pretended_seconds;
static int disk_error;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names */
int __real_poll(struct pollfd *fds, nfds_t count, int timeout_ms);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms);
int __real_write_all(int fd, const void *data, size_t size);
int __wrap_write_all(int fd, const void *data, size_t size);
double __wrap_clock_seconds(void);

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int ready = __real_poll(fds, count, is_time_pretended ? 0 : timeout_ms);
    pretended_seconds += ready ? 0 : timeout_ms / 1e3;
    return ready;
}

double __wrap_clock_seconds(void)
{
    return pretended_seconds;
}

int __wrap_write_all(int fd, const void *data, size_t size)
{
    if (!disk_error || size != sizeof(contents) || memcmp(data, contents, size) != 0)
        return __real_write_all(fd, data, size);
    __real_write_all(fd, data, size / 2);
    errno = disk_error;
    return -1;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */

/* Returns true in a child, whose input holds `input` and stays open, and whose output is dropped.
 */
static bool is_child(const struct buffer *input, int *status)
{
    pid_t child = fork();
    if (child) {
        assert_int_equal(waitpid(child, status, 0), child);
        assert_true(WIFEXITED(*status));
        *status = WEXITSTATUS(*status);
        return false;
    }
    int ends[2];
    if (pipe(ends) < 0 || write_all(ends[1], buffer_text(input), input->size) < 0)
        abort();
    dup2(ends[0], STDIN_FILENO);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    return true;
}

/* As the one in a container, which pings only once a minute. */
static void an_idle_agent_leaves_a_silent_controller_in_time(void **state)
{
    int seconds;
    if (is_child(&(struct buffer){0}, &seconds)) {
        is_time_pretended = true;
        serve(&(struct site){*state, "gpu01", *state, .is_container = true}, 60000);
        _exit(pretended_seconds < 255 ? (int)pretended_seconds : 255);
    }
    assert_in_range(seconds, PROTOCOL_AGENT_TIMEOUT_SECONDS, PROTOCOL_AGENT_TIMEOUT_SECONDS + 1);
}

/* Sends a tree of one file to the prefix, and returns the task's status. */
static int transfer(const char *prefix)
{
    char name[] = "file";
    struct manifest_entry entry = {name, ENTRY_FILE, 0600, sizeof(contents),
                                   .digest = sha256_of(contents, sizeof(contents))};
    struct manifest manifest = {&entry, 1};
    struct digest digest = manifest_digest(&manifest);
    struct buffer encoded = {0};
    struct buffer input = {0};
    struct buffer arguments = {0};
    manifest_encode(&manifest, false, &encoded);
    frame_put(&input, SYNC_MANIFEST, 0, encoded.data, encoded.size);
    frame_put(&input, SYNC_STRAIGHT, 1, "", 0);
    frame_put(&input, SYNC_DATA, 1, contents, sizeof(contents));
    sync_request_put(&arguments, &(struct sync_request){"artifact data", "data", .digest = digest});
    int status;
    if (is_child(&input, &status))
        task_run(TASK_SYNC_TREE,
                 &(struct task_call){&(struct site){prefix, "gpu01", .home = prefix},
                                     .arguments = wire_read(&arguments)});
    buffer_release(&arguments);
    buffer_release(&input);
    buffer_release(&encoded);
    return status;
}

static void a_failed_transfer_is_kept_unless_it_filled_the_disk_or_a_quota(void **state)
{
    static const int errors[] = {ENOSPC, EDQUOT, EIO};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        disk_error = errors[i];
        assert_int_equal(transfer(*state), disk_error == EIO ? TASK_FAILED : TASK_NO_ROOM);
        assert_int_equal(access("store/data/incoming", F_OK) == 0, disk_error == EIO);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(an_idle_agent_leaves_a_silent_controller_in_time),
        scratch_test(a_failed_transfer_is_kept_unless_it_filled_the_disk_or_a_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
