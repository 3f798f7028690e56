/* Python's stacks, by py-spy, which is told not to pause the process. */
#include <string.h>
#include <unistd.h>

#include "../support/processes.h"
#include "ask.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/text.h"

enum {
    TIMEOUT_SECONDS = 5,
    MAX_FRAMES = 64,
};

static char *program_of(const struct asked_rank *rank)
{
    AUTO_FREE char *link = xformat("/proc/%s/exe", rank->family.main->pid);
    return link_read(link);
}

static void add_folder(struct string_list *folders, const char *parent, const char *name)
{
    if (parent)
        string_list_addf(folders, "%s/%s", parent, name);
}

/* pip puts it beside the job's Python, which need not be on any PATH. */
static char *find_py_spy(const struct asked_rank *rank)
{
    AUTO_FREE char *python = program_of(rank);
    if (!python || !text_starts_with(path_name(python), "python"))
        return NULL;
    AUTO(string_list) words = process_words(rank->family.main->pid, "cmdline");
    AUTO(string_list) folders = {0};
    if (words.count)
        string_list_adopt(&folders, path_parent(words.items[0]));
    string_list_adopt(&folders, path_parent(python));
    add_folder(&folders, variables_get(&rank->variables, "VIRTUAL_ENV"), "bin");
    add_folder(&folders, getenv("HOME"), ".local/bin");
    const char *path = variables_get(&rank->variables, "PATH");
    text_split(path ? path : "", ":", &folders);
    char *found = program_find_in(&folders, "py-spy");
    return found ? found : program_find_on_path("py-spy", "");
}

static void start(struct watched *child, const struct asked_rank *rank)
{
    AUTO(string_list) words = {0};
    AUTO(string_list) variables = variables_of_process();
    char *py_spy = find_py_spy(rank);
    *child = (struct watched){.pid = -1};
    if (!py_spy)
        return;
    string_list_adopt(&words, py_spy);
    text_split("dump --nonblocking --pid", " ", &words);
    string_list_add(&words, rank->family.main->pid);
    watched_start(child, -1, &words, &variables, STDOUT_FILENO);
}

/* Each thread has a line such as `Thread 4711 (idle): "MainThread"`, and then its frames. */
static struct buffer main_stack(const char *dump, const char *pid)
{
    AUTO(string_list) lines = {0};
    AUTO_FREE char *heading = xformat("Thread %s ", pid);
    struct buffer stack = {0};
    size_t frames = 0;
    bool is_wanted = false;
    text_split(dump, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (text_starts_with(line, "Thread ")) {
            is_wanted =
                !frames || text_starts_with(line, heading) || strstr(line, "\"MainThread\"");
            frames = is_wanted ? 0 : frames;
            buffer_truncate(&stack, is_wanted ? 0 : stack.size);
        } else if (is_wanted && *line == ' ' && frames++ < MAX_FRAMES) {
            buffer_printf(&stack, "%s\n", line + strspn(line, " "));
        }
    }
    return stack;
}

void ask_stacks(const struct asked_ranks *ranks)
{
    AUTO_FREE struct watched *children = xcalloc(ranks->count + 1, sizeof(*children));
    for (size_t i = 0; i < ranks->count; i++)
        start(&children[i], &ranks->items[i]);
    watched_await(children, ranks->count, TIMEOUT_SECONDS);
    for (size_t i = 0; i < ranks->count; i++) {
        const struct asked_rank *rank = &ranks->items[i];
        AUTO(buffer) stack = main_stack(buffer_text(&children[i].output), rank->family.main->pid);
        const struct buffer *answer = stack.size ? &stack : &children[i].errors;
        if (answer->size)
            frame_write(STDOUT_FILENO, stack.size ? ASK_STACK : ASK_STACK_REFUSED, rank->who.pid,
                        answer->data, answer->size);
    }
}
