/* Asking the NVIDIA driver: through nccl-probe, which comes with the request, and the kernel's log.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/processes.h"
#include "common/files.h"
#include "common/probe.h"
#include "common/text.h"
#include "facts.h"

/* Without persistence mode, starting eight GPUs is one call of half a minute. */
enum {
    DEFAULT_TIMEOUT_SECONDS = 60,
    MAX_TIMEOUT_SECONDS = 3600,
};

/* Takes over `fd`, and returns the file open for reading alone, as running it requires; or -1. */
static int fill(int fd, struct span bytes)
{
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    int program = -1;
    if (fd >= 0 && fchmod(fd, 0700) == 0 && write_all(fd, bytes.data, bytes.size) == 0 &&
        access(path, X_OK) == 0)
        program = open(path, O_RDONLY | O_CLOEXEC);
    close(fd);
    return program;
}

/* In memory; or where a host lets nothing run from there, in a file without a name. */
int take_program(const struct task_call *call, struct span bytes)
{
    const char *folders[] = {"/tmp", "/dev/shm", call->site->prefix, call->site->home};
    int program = fill(memfd_create("nccl-probe", MFD_CLOEXEC), bytes);
    for (size_t i = 0; i < COUNT_OF(folders) && program < 0; i++)
        program = fill(open(folders[i], O_TMPFILE | O_WRONLY | O_CLOEXEC, 0700), bytes);

    return program;
}

static double timeout_of(const struct string_list *variables)
{
    const char *text = variables_get(variables, PROBE_TIMEOUT_VARIABLE);
    uint64_t seconds = 0;
    return text && text_to_number(text, MAX_TIMEOUT_SECONDS, &seconds) && seconds
               ? (double)seconds
               : DEFAULT_TIMEOUT_SECONDS;
}

static void put_bad_end(struct fact_writer *writer, const char *topic, const struct watched *child,
                        bool has_begun)
{
    const char *outcome = has_begun ? PROBE_CRASHED : PROBE_UNABLE;
    char *detail;
    if (child->is_stuck) {
        outcome = PROBE_STUCK;
        detail = xformat("%g s", timeout_of(writer->variables));
    } else if (WIFSIGNALED(child->wait_status)) {
        detail = xstrdup(strsignal(WTERMSIG(child->wait_status)));
    } else if (child->errors.size) {
        detail = xstrndup(child->errors.data, 300);
    } else {
        detail = xformat("exit status %d", WEXITSTATUS(child->wait_status));
    }
    fact_put(writer, detail, "%s/detail", topic);
    fact_put(writer, outcome, "%s/outcome", topic);
    free(detail);
}

static void put_reported(struct fact_writer *writer, const char *topic, const struct watched *child)
{
    AUTO(string_list) lines = {0};
    const char *last_call = NULL;
    bool has_outcome = false;
    text_split(buffer_text(&child->output), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *key = strsep(&value, "\t");
        if (value && strcmp(key, "call") == 0)
            last_call = value;
        else if (value && strchr(key, '/'))
            fact_put(writer, value, "%s", key);
        else if (value)
            fact_put(writer, value, "%s/%s", topic, key);
        has_outcome |= strcmp(key, "outcome") == 0;
    }
    if (last_call)
        fact_put(writer, last_call, "%s/call", topic);
    if (!has_outcome)
        put_bad_end(writer, topic, child, last_call);
}

void put_answers(struct fact_writer *writer, const char *topic, int program,
                 const struct string_list *words)
{
    struct watched child;
    watched_start(&child, program, words, writer->variables, PROBE_FD);
    watched_await(&child, 1, timeout_of(writer->variables));
    put_reported(writer, topic, &child);
}

/* It prints "Fabric Manager version is : 535.104.05". */
static void put_fabric_manager(struct fact_writer *writer)
{
    AUTO(string_list) words = {0};
    struct watched child;
    text_split("nv-fabricmanager --version", " ", &words);
    watched_start(&child, -1, &words, writer->variables, STDOUT_FILENO);
    watched_await(&child, 1, timeout_of(writer->variables));
    const char *version = strstr(buffer_text(&child.output), ": ");
    if (version && strspn(version + 2, "0123456789."))
        fact_put(writer, xstrndup(version + 2, strspn(version + 2, "0123456789.")),
                 "fabric_manager/version");
}

static void ask(struct fact_writer *writer, int program)
{
    AUTO(string_list) words = {0};
    text_split("nccl-probe ask", " ", &words);
    put_answers(writer, "probe/ask", program, &words);
    put_fabric_manager(writer);
    put_kernel_log(writer);
}

/* A process for each GPU, as ranks have: they run at once, and each fails alone. */
static void exercise(struct fact_writer *writer, int program, size_t count,
                     const struct string_list *spared)
{
    AUTO_FREE struct watched *children = xcalloc(count, sizeof(*children));
    for (size_t i = 0; i < count; i++) {
        AUTO(string_list) words = {0};
        text_split("nccl-probe exercise", " ", &words);
        string_list_addf(&words, "%zu", i);
        string_list_extend(&words, spared);
        watched_start(&children[i], program, &words, writer->variables, PROBE_FD);
    }
    watched_await(children, count, timeout_of(writer->variables));
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *topic = xformat("probe/exercise/%zu", i);
        put_reported(writer, topic, &children[i]);
    }
}

int task_probe(struct task_call *call, UNUSED struct error *error)
{
    AUTO(probe_request) request = probe_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    struct fact_writer writer = {call, &variables};
    int program = take_program(call, request.program);
    if (program < 0) {
        fact_put(&writer, PROBE_UNABLE, "probe/ask/outcome");
        fact_put(&writer, "no program may run from memory or /tmp", "probe/ask/detail");
    } else if (request.gpu_count) {
        exercise(&writer, program, request.gpu_count, &request.busy);
    } else {
        ask(&writer, program);
    }
    return 0;
}
