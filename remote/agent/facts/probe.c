/* Running nccl-probe, which comes with the request and is kept nowhere. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/probe.h"
#include "common/text.h"
#include "sheet.h"
#include "watched.h"

/* Without persistence mode, starting eight GPUs is one call of half a minute. */
enum {
    DEFAULT_PATIENCE_SECONDS = 60,
    MAX_PATIENCE_SECONDS = 3600,
};

/* Takes over `fd`, and returns the file open for reading alone, as running it requires; or -1. */
static int fill(int fd, struct span bytes)
{
    char *path = xformat("/proc/self/fd/%d", fd);
    int program = -1;
    if (fd >= 0 && fchmod(fd, 0700) == 0 && write_all(fd, bytes.data, bytes.size) == 0 &&
        access(path, X_OK) == 0)
        program = open(path, O_RDONLY | O_CLOEXEC);
    close(fd);
    free(path);
    return program;
}

/* In memory; or where a host lets nothing run from there, in a file without a name. */
static int take_program(const struct task_call *call, struct span bytes)
{
    const char *folders[] = {"/tmp", "/dev/shm", call->site->prefix, call->site->home};
    int program = fill(memfd_create("nccl-probe", MFD_CLOEXEC), bytes);
    for (size_t i = 0; i < COUNT_OF(folders) && program < 0; i++)
        program = fill(open(folders[i], O_TMPFILE | O_WRONLY | O_CLOEXEC, 0700), bytes);

    return program;
}

static double patience_of(const struct string_list *variables)
{
    const char *text = variables_get(variables, PROBE_PATIENCE_VARIABLE);
    uint64_t seconds = 0;
    return text && text_to_number(text, MAX_PATIENCE_SECONDS, &seconds) && seconds
               ? (double)seconds
               : DEFAULT_PATIENCE_SECONDS;
}

static void state_bad_end(struct sheet *sheet, const char *topic, const struct watched *child,
                          bool has_begun)
{
    const char *outcome = has_begun ? PROBE_CRASHED : PROBE_UNABLE;
    char *detail;
    if (child->is_stuck) {
        outcome = PROBE_STUCK;
        detail = xformat("%g s", patience_of(sheet->variables));
    } else if (WIFSIGNALED(child->wait_status)) {
        detail = xstrdup(strsignal(WTERMSIG(child->wait_status)));
    } else if (child->complaints.size) {
        detail = xstrndup(child->complaints.data, 300);
    } else {
        detail = xformat("exit status %d", WEXITSTATUS(child->wait_status));
    }
    state(sheet, detail, "%s/detail", topic);
    state(sheet, outcome, "%s/outcome", topic);
    free(detail);
}

static void state_told(struct sheet *sheet, const char *topic, const struct watched *child)
{
    struct string_list lines = {0};
    const char *last_call = NULL;
    bool has_outcome = false;
    text_split(buffer_text(&child->output), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *key = strsep(&value, "\t");
        if (value && strcmp(key, "call") == 0)
            last_call = value;
        else if (value && strchr(key, '/'))
            state(sheet, value, "%s", key);
        else if (value)
            state(sheet, value, "%s/%s", topic, key);
        has_outcome |= strcmp(key, "outcome") == 0;
    }
    if (last_call)
        state(sheet, last_call, "%s/call", topic);
    if (!has_outcome)
        state_bad_end(sheet, topic, child, last_call);
    string_list_release(&lines);
}

/* It prints "Fabric Manager version is : 535.104.05". */
static void state_fabric_manager(struct sheet *sheet)
{
    struct string_list words = {0};
    struct watched child;
    text_split("nv-fabricmanager --version", " ", &words);
    watched_start(&child, -1, &words, sheet->variables, STDOUT_FILENO);
    watched_await(&child, 1, patience_of(sheet->variables));
    const char *version = strstr(buffer_text(&child.output), ": ");
    if (version && strspn(version + 2, "0123456789."))
        state(sheet, xstrndup(version + 2, strspn(version + 2, "0123456789.")),
              "fabric_manager/version");
    string_list_release(&words);
}

static void ask(struct sheet *sheet, int program)
{
    struct string_list words = {0};
    struct watched child;
    text_split("nccl-probe ask", " ", &words);
    watched_start(&child, program, &words, sheet->variables, PROBE_FD);
    watched_await(&child, 1, patience_of(sheet->variables));
    state_told(sheet, "probe/ask", &child);
    state_fabric_manager(sheet);
    state_xids(sheet);
    string_list_release(&words);
}

/* A process for each GPU, as ranks have: they run at once, and each fails alone. */
static void exercise(struct sheet *sheet, int program, size_t count,
                     const struct string_list *spared)
{
    struct watched *children = xcalloc(count, sizeof(*children));
    for (size_t i = 0; i < count; i++) {
        struct string_list words = {0};
        text_split("nccl-probe exercise", " ", &words);
        string_list_addf(&words, "%zu", i);
        string_list_extend(&words, spared);
        watched_start(&children[i], program, &words, sheet->variables, PROBE_FD);
        string_list_release(&words);
    }
    watched_await(children, count, patience_of(sheet->variables));
    for (size_t i = 0; i < count; i++) {
        char *topic = xformat("probe/exercise/%zu", i);
        state_told(sheet, topic, &children[i]);
        free(topic);
    }
    free(children);
}

int task_probe(struct task_call *call, UNUSED struct error *error)
{
    AUTO(probe_request) request = probe_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    struct sheet sheet = {call, &variables};
    int program = take_program(call, request.program);
    if (program < 0) {
        state(&sheet, PROBE_UNABLE, "probe/ask/outcome");
        state(&sheet, "no program may run from memory or /tmp", "probe/ask/detail");
    } else if (request.gpu_count) {
        exercise(&sheet, program, request.gpu_count, &request.busy);
    } else {
        ask(&sheet, program);
    }
    return 0;
}
