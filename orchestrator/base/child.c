#include "base/child.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include "base/memory_file.h"

/* A socket's path holds 107 bytes, and ssh adds 17 to the one that it is given. */
enum {
    TEMPORARY_PATH_LIMIT = 48
};

enum {
    INPUT,
    OUTPUT,
    DIAGNOSTICS
};

/* Its input ends when the controller does. */
static const char guard_script[] =
    "groups= folder=\n"
    "while read -r word value; do\n"
    "  case $word in\n"
    "  started) groups=\"$groups $value\"; eval \"live_$value=yes\" ;;\n"
    "  ended) unset \"live_$value\" ;;\n"
    "  folder) folder=$value ;;\n"
    "  esac\n"
    "done\n"
    "for group in $groups; do\n"
    "  eval \"live=\\$live_$group\"\n"
    "  [ -z \"$live\" ] || kill -s KILL -- \"-$group\"\n"
    "done\n"
    "[ -z \"$folder\" ] || command -p rm -rf -- \"$folder\"\n";

struct children {
    uv_loop_t *loop;
    struct child *guard;
    size_t guarded_count;
    int guard_fd;
    char *folder;
};

struct child {
    uv_process_t process;
    struct children *children; /* set while the guard knows of this child */
    bool has_exited;
    bool is_abandoned;
    struct alarm *time_limit;
    void (*exited)(void *context, int status);
    void *context;
};

struct children *children_create(struct uv_loop_s *loop)
{
    struct children *children = xcalloc(1, sizeof(*children));
    *children = (struct children){.loop = loop, .guard_fd = -1};
    return children;
}

PRINTF_LIKE(2) static void tell_guard(const struct children *children, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *line = xvformat(format, args);
    va_end(args);
    send(children->guard_fd, line, strlen(line), MSG_NOSIGNAL);
}

static void free_child(uv_handle_t *handle)
{
    free(handle);
}

static void kill_group(struct child *child)
{
    if (!child->children)
        return;
    kill(-child->process.pid, SIGKILL);
    tell_guard(child->children, "ended %d\n", child->process.pid);
    child->children->guarded_count--;
    child->children = NULL;
}

static void on_exit_of_child(uv_process_t *process, int64_t status, int signal_number)
{
    struct child *child = (struct child *)process;
    child->has_exited = true;
    alarm_destroy(child->time_limit);
    kill_group(child);
    if (child->is_abandoned)
        uv_close((uv_handle_t *)process, free_child);
    else if (child->exited)
        child->exited(child->context, signal_number ? -signal_number : (int)status);
}

static void abandon(struct child *child)
{
    child->is_abandoned = true;
    if (child->has_exited)
        uv_close((uv_handle_t *)&child->process, free_child);
    else
        uv_ref((uv_handle_t *)&child->process);
}

static bool is_named(const struct string_list *variables, const char *assignment)
{
    size_t size = strcspn(assignment, "=");
    for (size_t i = 0; variables && i < variables->count; i++)
        if (strcspn(variables->items[i], "=") == size &&
            strncmp(variables->items[i], assignment, size) == 0)
            return true;
    return false;
}

static void build_environment(const struct string_list *variables, struct string_list *environment)
{
    for (char **inherited = environ; *inherited; inherited++)
        if (!is_named(variables, *inherited))
            string_list_add(environment, *inherited);
    for (size_t i = 0; variables && i < variables->count; i++)
        if (strchr(variables->items[i], '='))
            string_list_add(environment, variables->items[i]);
}

/* libuv gives the child default signal handling. */
static struct child *spawn(uv_loop_t *loop, const struct child_options *options,
                           struct error *error)
{
    uv_stdio_container_t stdio[3];
    for (size_t i = 0; i < COUNT_OF(stdio); i++)
        stdio[i] = (uv_stdio_container_t){
            .flags = options->stdio[i] < 0 ? UV_IGNORE : UV_INHERIT_FD,
            .data.fd = options->stdio[i],
        };
    AUTO(string_list) environment = {0};
    build_environment(options->variables, &environment);
    uv_process_options_t process = {
        .file = options->arguments->items[0],
        .args = options->arguments->items,
        .env = environment.items,
        .flags = UV_PROCESS_DETACHED,
        .stdio = stdio,
        .stdio_count = COUNT_OF(stdio),
        .exit_cb = on_exit_of_child,
    };
    struct child *child = xcalloc(1, sizeof(*child));
    *child = (struct child){.exited = options->exited, .context = options->context};
    int result = uv_spawn(loop, &child->process, &process);
    if (result < 0) {
        error_format(error, "cannot start %s: %s", process.file, uv_strerror(result));
        uv_close((uv_handle_t *)&child->process, free_child);
        return NULL;
    }
    uv_unref((uv_handle_t *)&child->process);
    return child;
}

static int ensure_guard(struct children *children, struct error *error)
{
    if (children->guard)
        return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot start a process");
    AUTO(string_list) arguments = {0};
    string_list_add(&arguments, "/bin/sh");
    string_list_add(&arguments, "-c");
    string_list_add(&arguments, guard_script);
    struct child_options options = {.arguments = &arguments, .stdio = {ends[0], -1, -1}};
    children->guard = spawn(children->loop, &options, error);
    children->guard_fd = ends[1];
    close(ends[0]);
    if (!children->guard)
        descriptor_close(&children->guard_fd);
    return children->guard ? 0 : -1;
}

const char *children_folder(struct children *children, struct error *error)
{
    if (children->folder || ensure_guard(children, error) < 0)
        return children->folder;
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strlen(parent) > TEMPORARY_PATH_LIMIT ||
        strpbrk(parent, " \t\n%$\"'\\"))
        parent = "/tmp";
    AUTO_FREE char *folder = xformat("%s/nccl-orchestrate-XXXXXX", parent);
    if (!mkdtemp(folder)) {
        error_format_errno(error, "cannot make a folder in %s", parent);
        return NULL;
    }
    tell_guard(children, "folder %s\n", folder);
    children->folder = TAKE(folder);
    return children->folder;
}

void children_destroy(struct children *children)
{
    if (!children)
        return;
    while (children->guarded_count)
        uv_run(children->loop, UV_RUN_ONCE);
    descriptor_close(&children->guard_fd);
    if (children->guard)
        abandon(children->guard);
    free(children->folder);
    free(children);
}

struct child *child_start(struct children *children, const struct child_options *options,
                          struct error *error)
{
    if (ensure_guard(children, error) < 0)
        return NULL;
    struct child *child = spawn(children->loop, options, error);
    if (child) {
        child->children = children;
        children->guarded_count++;
        tell_guard(children, "started %d\n", child->process.pid);
    }
    return child;
}

int child_id(const struct child *child)
{
    return child->process.pid;
}

void child_destroy(struct child *child)
{
    if (!child)
        return;
    kill_group(child);
    abandon(child);
}

static void on_time_up(void *child)
{
    kill_group(child);
}

void child_destroy_after(struct child *child, double seconds)
{
    if (!child)
        return;
    if (!child->has_exited) {
        child->time_limit = alarm_create(child->process.loop, on_time_up, child);
        alarm_set(child->time_limit, seconds);
    }
    abandon(child);
}

struct capture {
    struct child *child;
    struct alarm *deadline;
    int files[3];
    struct error error; /* what to report when the deadline rings */
    void (*finished)(void *context, bool succeeded, const char *text);
    void *context;
};

static void on_exit_of_program(void *context, int status)
{
    struct capture *capture = context;
    AUTO(buffer) text = {0};
    memory_file_read(capture->files[status == 0 ? OUTPUT : DIAGNOSTICS], 0, &text);
    capture->finished(capture->context, status == 0, buffer_text(&text));
    capture_cancel(capture);
}

static void on_deadline(void *context)
{
    struct capture *capture = context;
    capture->finished(capture->context, false, capture->error.text);
    capture_cancel(capture);
}

struct capture *capture_start(struct uv_loop_s *loop, struct children *children,
                              const struct capture_options *options)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));
    capture->finished = options->finished;
    capture->context = options->context;
    capture->deadline = alarm_create(loop, on_deadline, capture);
    int *files = capture->files;
    files[INPUT] = memory_file_create(options->input, strlen(options->input));
    files[OUTPUT] = memory_file_create("", 0);
    files[DIAGNOSTICS] = memory_file_create("", 0);
    struct child_options child = {
        .arguments = options->arguments,
        .variables = options->variables,
        .stdio = {files[INPUT], files[OUTPUT], files[DIAGNOSTICS]},
        .exited = on_exit_of_program,
        .context = capture,
    };
    const char *program = options->arguments->items[0];
    if (files[INPUT] < 0 || files[OUTPUT] < 0 || files[DIAGNOSTICS] < 0)
        error_format_errno(&capture->error, "cannot start %s", program);
    else
        capture->child = child_start(children, &child, &capture->error);
    if (capture->child)
        error_format(&capture->error, "%s did not finish within %g s", program,
                     options->timeout_seconds);
    alarm_set(capture->deadline, capture->child ? options->timeout_seconds : 0);
    return capture;
}

void capture_cancel(struct capture *capture)
{
    if (!capture)
        return;
    child_destroy(capture->child);
    alarm_destroy(capture->deadline);
    for (size_t i = 0; i < COUNT_OF(capture->files); i++)
        descriptor_close(&capture->files[i]);
    free(capture);
}
