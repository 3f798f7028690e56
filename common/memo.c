#include "common/memo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/manifest.h"
#include "common/text.h"

enum {
    TIMEOUT_SECONDS = 30,
    MAX_ANSWER = 16 << 10,
    MAX_FILE = 64 << 10,
};

void memo_load(const char *path, struct memo *memo)
{
    struct error ignored;
    /* Outdated answers pile up until the file is too long, and then all are asked for again. */
    int result = file_read(path, MAX_FILE, &memo->answers, &ignored);
    struct wire_reader reader = wire_read(&memo->answers);
    while (wire_more(&reader)) {
        wire_get_text(&reader);
        wire_get_text(&reader);
    }
    if (result < 0 || reader.failed)
        buffer_release(&memo->answers);
}

void memo_store(const char *path, const struct memo *memo)
{
    struct error ignored;
    if (memo->has_grown)
        file_replace(path, memo->answers.data, memo->answers.size, 0600, &ignored);
}

void memo_release(struct memo *memo)
{
    buffer_release(&memo->answers);
}

static pid_t start(const struct string_list *words, const struct string_list *variables, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int failure =
        posix_spawn(&child, words->items[0], &actions, NULL, words->items, variables->items);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? -1 : child;
}

static char *run(const struct string_list *words, const struct string_list *variables)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return NULL;
    pid_t child = start(words, variables, output[1]);
    close(output[1]);
    AUTO(buffer) answer = {0};
    double deadline = clock_seconds() + TIMEOUT_SECONDS;
    ssize_t got = 1;
    while (child > 0 && got > 0 && clock_seconds() < deadline) {
        char chunk[4096];
        if (poll(&(struct pollfd){output[0], POLLIN, 0}, 1, 1000) > 0 &&
            (got = read(output[0], chunk, sizeof(chunk))) > 0)
            buffer_append_capped(&answer, chunk, (size_t)got, MAX_ANSWER);
    }
    close(output[0]);
    int status = -1;
    if (child > 0 && got > 0)
        kill(child, SIGKILL); /* and not awaited: one that is stuck in a driver may never end */
    else if (child > 0)
        waitpid(child, &status, 0);
    return status == 0 ? buffer_take(&answer) : NULL;
}

char *memo_ask(struct memo *memo, const struct string_list *words,
               const struct string_list *variables, const char *circumstances)
{
    struct stat status;
    if (stat(words->items[0], &status) < 0)
        return NULL;
    struct file_stamp stamp = file_stamp_of(&status);
    AUTO_FREE char *line = shell_join(words);
    AUTO_FREE char *question = xformat("%s %" PRIu64 " %" PRIu64 " %s", line, stamp.inode,
                                       stamp.changed_ns, circumstances);
    char *answer = NULL;
    for (struct wire_reader reader = wire_read(&memo->answers); wire_more(&reader) && !answer;) {
        bool matches = strcmp(wire_get_text(&reader), question) == 0;
        const char *stored = wire_get_text(&reader);
        answer = matches ? xstrdup(stored) : NULL;
    }
    if (!answer && (answer = run(words, variables))) {
        wire_put_text(&memo->answers, question);
        wire_put_text(&memo->answers, answer);
        memo->has_grown = true;
    }
    return answer;
}
