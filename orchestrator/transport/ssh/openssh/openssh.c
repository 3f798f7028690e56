#include "openssh.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../child_pipes.h"
#include "../client.h"
#include "../failure.h"
#include "../login.h"
#include "../route/bastion.h"
#include "base/memory_file.h"
#include "common/text.h"
#include "openssh_login.h"

enum {
    READ_SIZE = 64 << 10,
    DIAGNOSTICS_LIMIT = 1 << 20,
    SSH_FAILURE = 255
};

/* Output also ends when ssh is about to fail, which only its exit tells apart. */
static const double exit_grace_seconds = 1;

struct openssh {
    struct ssh_stream *stream;
    struct openssh_login login;
    struct child_pipes pipes;
    struct watch *log;
    int log_writer_fd; /* kept open, or the log would end before ssh has opened it */
    struct alarm *grace;
};

static void on_notice(void *context, const char *line)
{
    stream_log(context, "ssh: %s", line);
}

static void read_log(struct openssh *ssh)
{
    /* One read empties a pipe. */
    char data[READ_SIZE];
    ssize_t got = read(watch_fd(ssh->log), data, sizeof(data));
    if (got > 0)
        openssh_log_feed(&ssh->login.log, data, (size_t)got, on_notice, &ssh->stream->base);
}

static bool take_output(void *context, int index, const char *data, size_t size)
{
    struct openssh *ssh = context;
    if (size && ssh->stream->base.is_open) {
        bastion_note_heard(ssh->stream);
        return stream_received(&ssh->stream->base, index == DIAGNOSTICS, data, size);
    }
    if (size)
        buffer_append_keeping_ends(&ssh->login.diagnostics, data, size, DIAGNOSTICS_LIMIT,
                                   CUT_MARK);
    else if (index == OUTPUT && ssh->stream->base.command)
        alarm_set(ssh->grace, exit_grace_seconds);
    return true;
}

static void end_open_stream(struct openssh *ssh)
{
    const struct openssh_log *log = &ssh->login.log;
    int status = ssh->pipes.status;
    bool has_failed = ssh->pipes.has_exited && (status == SSH_FAILURE || status < 0);
    if (ssh->stream->base.command && (log->command_exited || !has_failed))
        stream_end_with_command(&ssh->stream->base);
    else if (log->trouble == TROUBLE_COMMAND_REFUSED)
        fail_command_refused(ssh->stream);
    else
        fail_lost(ssh->stream, status < 0 ? "ssh was killed" : "the host closed it");
}

/* Returns true once the stream is open. */
static bool advance_login(struct openssh *ssh)
{
    /* ssh logs the command before it can have printed anything, so the log is read first. */
    read_log(ssh);
    if (!ssh->login.log.started_command)
        child_pipes_read(&ssh->pipes, DIAGNOSTICS);
    struct ssh_stream *stream = ssh->stream;
    enum progress progress = openssh_login_advance(&ssh->login, child_id(ssh->pipes.child));
    if (progress == PROGRESS_WAITING && ssh->pipes.has_exited)
        openssh_login_fail(&ssh->login);
    if (progress != PROGRESS_DONE)
        return false;
    /* The command may have begun to print between the two reads. */
    AUTO(buffer) early = TAKE(ssh->login.diagnostics);
    openssh_login_finish(&ssh->login);
    watch_set(ssh->pipes.ends[OUTPUT], true, false);
    return login_finish(stream) &&
           (early.size == 0 || stream_received(&stream->base, true, early.data, early.size));
}

static void advance(void *context)
{
    struct openssh *ssh = context;
    if (!ssh->stream->base.is_open && !advance_login(ssh))
        return;
    read_log(ssh);
    if (!child_pipes_read(&ssh->pipes, OUTPUT) || !child_pipes_read(&ssh->pipes, DIAGNOSTICS))
        return;
    if (ssh->pipes.has_exited)
        end_open_stream(ssh);
    else
        child_pipes_write(&ssh->pipes);
}

static void on_grace_over(void *context)
{
    struct openssh *ssh = context;
    if (child_pipes_read(&ssh->pipes, DIAGNOSTICS))
        end_open_stream(ssh);
}

/* SendEnv cannot be turned off, so ssh must not have the password, or a locale that hosts lack. */
static void withhold_variables(const char *password, struct string_list *variables)
{
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && (text_starts_with(*variable, "LC_") || text_starts_with(*variable, "LANG=") ||
                       (password && strcmp(equals + 1, password) == 0)))
            string_list_adopt(variables, xstrndup(*variable, (size_t)(equals - *variable)));
    }
}

static int start_child(struct openssh *ssh, struct error *error)
{
    struct ssh_client *client = ssh->stream->client;
    struct openssh_login *login = &ssh->login;
    int log_ends[2];
    if (pipe2(log_ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot start ssh");
    ssh->log = watch_create(client->base.loop, log_ends[0], advance, ssh);
    ssh->log_writer_fd = log_ends[1];
    login->askpass = askpass_create(client->base.loop, advance, ssh, error);
    if (!login->askpass ||
        openssh_command_build(&login->command, ssh->stream, ssh->log_writer_fd, error) < 0)
        return -1;
    AUTO(string_list) variables = {0};
    withhold_variables(client->options.password, &variables);
    askpass_add_variables(login->askpass, &variables);
    return child_pipes_start(&ssh->pipes, &login->command.arguments, &variables, error);
}

static void notice_backlog(void *context)
{
    struct openssh *ssh = context;
    child_pipes_notice_backlog(&ssh->pipes);
}

static void time_out(void *context)
{
    struct openssh *ssh = context;
    if (ssh->login.log.greeting)
        fail_not_ssh(ssh->stream, ssh->login.log.greeting);
    else
        fail_timed_out(ssh->stream);
}

static void destroy(void *context)
{
    struct openssh *ssh = context;
    ssh->stream->client->openssh_count--;
    child_pipes_release(&ssh->pipes, 0);
    watch_destroy(ssh->log);
    descriptor_close(&ssh->log_writer_fd);
    alarm_destroy(ssh->grace);
    openssh_login_finish(&ssh->login);
    openssh_log_release(&ssh->login.log);
    free(ssh);
}

void openssh_start(struct ssh_stream *stream)
{
    static const struct backend backend = {advance, notice_backlog, time_out, destroy};
    struct error error;
    if (descriptors_check_openssh(stream->client, &error) < 0) {
        fail_on_controller(stream, error.text);
        return;
    }
    stream->client->openssh_count++;
    struct openssh *ssh = xcalloc(1, sizeof(*ssh));
    *ssh = (struct openssh){
        .stream = stream,
        .login.stream = stream,
        .pipes = {.stream = &stream->base, .ready = advance, .take = take_output, .context = ssh},
        .log_writer_fd = -1,
        .grace = alarm_create(stream->client->base.loop, on_grace_over, ssh),
    };
    stream->backend = &backend;
    stream->backend_state = ssh;
    stream_await(&stream->base, "a connection");
    if (start_child(ssh, &error) < 0)
        fail_on_controller(stream, error.text);
}
