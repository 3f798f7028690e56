#include "base/prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/console.h"
#include "base/memory_file.h"
#include "common/clock.h"
#include "common/files.h"

/* The kernel's limit on a line of input. */
enum {
    LINE_LIMIT = 4096
};

struct terminal {
    struct uv_loop_s *loop;
    struct semaphore turn;
    double last_answer_time; /* or 0 */
};

struct prompt {
    struct terminal *terminal;
    char *question;
    struct alarm *answered;
    struct permit permit;
    struct watch *input;
    struct termios modes;
    char *answer;
};

static int open_terminal(void)
{
    if (!isatty(STDIN_FILENO) && !isatty(STDERR_FILENO))
        return -1;
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    /* A job in the background would be stopped. */
    if (fd >= 0 && tcgetpgrp(fd) != getpgrp())
        descriptor_close(&fd);
    return fd;
}

bool terminal_is_available(void)
{
    AUTO_CLOSE int fd = open_terminal();
    return fd >= 0;
}

/* Ctrl-C ends the line instead of the process, so that the echo is always restored. */
static void begin_question(int fd, const char *question, struct termios *saved)
{
    tcgetattr(fd, saved);
    struct termios hidden = *saved;
    hidden.c_lflag = (hidden.c_lflag & ~(tcflag_t)(ECHO | ECHONL | ISIG)) | ICANON;
    hidden.c_cc[VEOL] = hidden.c_cc[VINTR];
    tcsetattr(fd, TCSANOW, &hidden);
    write_all(fd, question, strlen(question));
}

static void end_question(int fd, const struct termios *saved)
{
    tcsetattr(fd, TCSANOW, saved);
    write_all(fd, "\n", 1);
}

/* Ends the question, or returns NULL if no line is there yet. */
static char *read_answer(int fd, const struct termios *saved)
{
    char line[LINE_LIMIT];
    ssize_t got = read(fd, line, sizeof(line));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return NULL;
    end_question(fd, saved);
    size_t size = got > 0 ? (size_t)got : 0;
    bool is_interrupted = size && (cc_t)line[size - 1] == saved->c_cc[VINTR];
    if (size && line[size - 1] == '\n')
        size--;
    char *answer = xstrndup(size ? line : "", is_interrupted ? 0 : size);
    explicit_bzero(line, sizeof(line));
    if (is_interrupted)
        raise(SIGINT);
    return answer;
}

struct terminal *terminal_create(struct uv_loop_s *loop)
{
    struct terminal *terminal = xcalloc(1, sizeof(*terminal));
    *terminal = (struct terminal){.loop = loop, .turn.limit = 1};
    return terminal;
}

bool terminal_was_busy(const struct terminal *terminal, double seconds)
{
    return terminal->turn.admitted > 0 || (terminal->last_answer_time > 0 &&
                                           clock_seconds() - terminal->last_answer_time < seconds);
}

void terminal_destroy(struct terminal *terminal)
{
    free(terminal);
}

static void finish_prompt(struct prompt *prompt, char *answer)
{
    prompt->answer = answer;
    watch_destroy(TAKE(prompt->input));
    semaphore_release(&prompt->permit);
    prompt->terminal->last_answer_time = clock_seconds();
    alarm_set(prompt->answered, 0);
}

static void on_input(void *context)
{
    struct prompt *prompt = context;
    char *answer = read_answer(watch_fd(prompt->input), &prompt->modes);
    if (answer)
        finish_prompt(prompt, answer);
}

static void on_turn(void *context)
{
    struct prompt *prompt = context;
    struct terminal *terminal = prompt->terminal;
    if (!semaphore_acquire(&terminal->turn, &prompt->permit))
        return;
    int fd = open_terminal();
    if (fd < 0) {
        finish_prompt(prompt, xstrdup(""));
        return;
    }
    console_phase_cancel();
    begin_question(fd, prompt->question, &prompt->modes);
    prompt->input = watch_create(terminal->loop, fd, on_input, prompt);
}

struct prompt *prompt_create(struct terminal *terminal, const char *question,
                             struct alarm *answered)
{
    struct prompt *prompt = xcalloc(1, sizeof(*prompt));
    prompt->terminal = terminal;
    prompt->question = xstrdup(question);
    prompt->answered = answered;
    prompt->permit.waiter.alarm = alarm_create(terminal->loop, on_turn, prompt);
    alarm_set(prompt->permit.waiter.alarm, 0);
    return prompt;
}

const char *prompt_answer(const struct prompt *prompt)
{
    return prompt->answer;
}

void secret_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void prompt_destroy(struct prompt *prompt)
{
    if (!prompt)
        return;
    if (prompt->input)
        end_question(watch_fd(prompt->input), &prompt->modes);
    watch_destroy(prompt->input);
    semaphore_release(&prompt->permit);
    alarm_destroy(prompt->permit.waiter.alarm);
    secret_free(prompt->answer);
    free(prompt->question);
    free(prompt);
}
