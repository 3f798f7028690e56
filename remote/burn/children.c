#include "children.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"

enum {
    MAX_CHILDREN = 2 * PROBE_MAX_GPUS + 1,
    MAX_LINE = 512, /* so that a pipe takes it in one piece */
    DEFAULT_CALL_SECONDS = 60,
    POLL_MILLISECONDS = 20,
    TURN_WAIT_SECONDS = 30,
};

struct child {
    pid_t pid; /* 0 once it is gone */
    _Atomic size_t gpu;
    _Atomic bool has_settled;
    const char *_Atomic call;
    _Atomic double call_began; /* 0 between calls */
};

static struct shared {
    struct board board;
    struct child children[MAX_CHILDREN];
    _Atomic(struct child *) has_turn;
} * shared;

struct board *board;
static size_t child_count;
static struct child *self;
static int lines[2];
static double call_seconds = DEFAULT_CALL_SECONDS;

void children_prepare(void)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe(lines) < 0) {
        perror("nccl-burn");
        _exit(1);
    }
    board = &shared->board;
    const char *limit = getenv(PROBE_TIMEOUT_VARIABLE);
    if (limit && strtod(limit, NULL) >= 1)
        call_seconds = strtod(limit, NULL);
}

/* It keeps none of the task's pipes: one that is stuck in the driver would hold them open. */
static void detach(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(lines[0]);
}

void child_start(void (*work)(size_t gpu), size_t gpu)
{
    struct child *child = &shared->children[child_count++];
    pid_t parent = getpid();
    child->gpu = gpu;
    pid_t pid = fork();
    if (pid < 0) {
        dprintf(STDOUT_FILENO, "%zu\tfailed\t0 cannot start a process: %m\n", gpu);
    } else if (pid > 0) {
        child->pid = pid;
    } else {
        self = child;
        detach(parent);
        work(gpu);
        call_begin("exit");
        _exit(0);
    }
}

static bool has_lines(int milliseconds)
{
    return poll(&(struct pollfd){lines[0], POLLIN, 0}, 1, milliseconds) > 0;
}

/* It empties the pipe, and so ends with a whole line. */
static void pass_on_lines(int milliseconds)
{
    for (; has_lines(milliseconds); milliseconds = 0) {
        char chunk[4096];
        ssize_t size = read(lines[0], chunk, sizeof(chunk));
        if (size > 0 && write_all(STDOUT_FILENO, chunk, (size_t)size) < 0)
            _exit(1);
    }
}

static void look_after(struct child *child)
{
    int status = 0;
    bool has_ended = waitpid(child->pid, &status, WNOHANG) != 0;
    double call_began = child->call_began;
    if (!has_ended && (call_began == 0 || clock_seconds() - call_began < call_seconds))
        return;
    pass_on_lines(0);
    const char *call = child->call ? child->call : "nccl-burn";
    if (!has_ended) {
        kill(child->pid, SIGKILL);
        dprintf(STDOUT_FILENO, "%zu\tlost\t%s did not return within %g s\n", (size_t)child->gpu,
                call, call_seconds);
    } else if (WIFSIGNALED(status)) {
        /* These come from a person, or from the kernel's lack of memory, and not from a GPU. */
        bool was_ended = WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM;
        dprintf(STDOUT_FILENO, "%zu\t%s%s: %s\n", (size_t)child->gpu,
                was_ended ? "failed\t0 its process was ended in " : "lost\ta crash in ", call,
                strsignal(WTERMSIG(status)));
    }
    child->pid = 0;
    if (shared->has_turn == child)
        shared->has_turn = NULL;
}

static void await(bool with_settled)
{
    double last_beat = clock_seconds();
    for (bool is_waiting = true; is_waiting;) {
        pass_on_lines(POLL_MILLISECONDS);
        is_waiting = false;
        for (struct child *child = shared->children; child < shared->children + child_count;
             child++) {
            if (child->pid)
                look_after(child);
            is_waiting |= child->pid && (with_settled || !child->has_settled);
        }
        if (clock_seconds() - last_beat > 1) {
            last_beat = clock_seconds();
            write_all(STDOUT_FILENO, "\n", 1);
        }
    }
}

void children_await(void)
{
    await(false);
}

void children_await_all(void)
{
    await(true);
}

void child_settle(void)
{
    self->has_settled = true;
}

void child_turn_to(size_t gpu)
{
    self->gpu = gpu;
}

void tell(const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvformat(format, args);
    va_end(args);
    for (char *at = value; (at = strchr(at, '\n'));)
        *at = ' ';
    AUTO_FREE char *line = xformat("%zu\t%s\t%.*s\n", (size_t)self->gpu, key, MAX_LINE, value);
    write_all(lines[1], line, strlen(line));
}

void give_up(int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    tell("failed", "%d %s", code, xvformat(format, args));
    va_end(args);
    call_begin("exit");
    _exit(0);
}

void call_begin(const char *name)
{
    self->call = name;
    self->call_began = clock_seconds();
}

int call_end(int result)
{
    self->call_began = 0;
    return result;
}

void library_open(const char *name)
{
    call_begin("dlopen");
    if (!call_end(dlopen(name, RTLD_NOW | RTLD_GLOBAL) != NULL))
        give_up(0, "%s", dlerror());
}

void library_bind(const char *name, void *pointer)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, &function, sizeof(function));
}

/* One whose turn lasts too long has hung, and is passed over. */
void child_take_turn(void)
{
    struct child *awaited = NULL;
    double since = 0;
    for (;; usleep(POLL_MILLISECONDS * 1000)) {
        struct child *holder = shared->has_turn;
        if (holder != awaited)
            since = clock_seconds();
        awaited = holder;
        if ((!holder || clock_seconds() - since > TURN_WAIT_SECONDS) &&
            atomic_compare_exchange_strong(&shared->has_turn, &holder, self))
            return;
    }
}
