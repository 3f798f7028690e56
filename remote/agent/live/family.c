#include "family.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "common/files.h"
#include "common/text.h"

/* Places in what process_stat gives. */
enum {
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_START = 19,
};

enum {
    FORKED_WITHOUT_EXEC = 0x40,
    MAX_FAMILY = 1024,
    MAX_WORDS_SIZE = 4 << 20,
};

static bool is_own(const char *pid)
{
    AUTO_FREE char *path = xformat("/proc/%s", pid);
    struct stat status;
    return *pid >= '1' && *pid <= '9' && stat(path, &status) == 0 && status.st_uid == getuid();
}

struct processes processes_list(void)
{
    struct processes all = {0};
    AUTO(string_list) pids = names_in("/proc");
    AUTO_FREE char *uptime = first_line("/proc/uptime");
    for (size_t i = 0; i < pids.count; i++) {
        if (!is_own(pids.items[i]))
            continue;
        AUTO(string_list) stat = process_stat(pids.items[i]);
        if (stat.count <= STAT_START || strchr("ZX", *stat.items[0]))
            continue;
        double age = strtod(uptime, NULL) -
                     strtod(stat.items[STAT_START], NULL) / (double)sysconf(_SC_CLK_TCK);
        struct process *process = APPEND(all.items, all.count);
        snprintf(process->pid, sizeof(process->pid), "%.10s", pids.items[i]);
        snprintf(process->parent, sizeof(process->parent), "%.10s", stat.items[STAT_PARENT]);
        process->state = *stat.items[0];
        process->is_fork = strtoul(stat.items[STAT_FLAGS], NULL, 10) & FORKED_WITHOUT_EXEC;
        process->age_seconds = age > 0 ? (uint32_t)age : 0;
    }
    return all;
}

const struct process *processes_find(const struct processes *processes, const char *pid)
{
    for (size_t i = 0; i < processes->count; i++)
        if (strcmp(processes->items[i].pid, pid) == 0)
            return &processes->items[i];
    return NULL;
}

void processes_release(struct processes *processes)
{
    free(processes->items);
    *processes = (struct processes){0};
}

char process_state(const char *pid)
{
    AUTO(string_list) stat = process_stat(pid);
    return (char)(stat.count ? *stat.items[0] : 'X');
}

uint64_t process_figure(const char *pid, const char *file, const char *label)
{
    AUTO_FREE char *text = process_read(pid, file);
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

struct string_list process_words(const char *pid, const char *file)
{
    AUTO_FREE char *path = xformat("/proc/%s/%s", pid, file);
    AUTO(buffer) text = {0};
    struct error ignored;
    struct string_list words = {0};
    file_read(path, MAX_WORDS_SIZE, &text, &ignored);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        string_list_add(&words, text.data + at);
    return words;
}

struct string_list process_open_files(const char *pid, struct string_list *numbers)
{
    struct string_list files = {0};
    AUTO(string_list) fds = names_in("/proc/%s/fd", pid);
    for (size_t i = 0; i < fds.count; i++) {
        AUTO_FREE char *path = xformat("/proc/%s/fd/%s", pid, fds.items[i]);
        char *target = link_read(path);
        if (target)
            string_list_adopt(&files, target);
        if (target && numbers)
            string_list_add(numbers, fds.items[i]);
    }
    return files;
}

static struct family with_main(const struct process *member, const struct socket_table *table)
{
    static const char start[] = "socket:[";
    struct family family = {.main = member};
    AUTO(string_list) files = process_open_files(member->pid, NULL);
    for (size_t i = 0; i < files.count; i++) {
        if (!text_starts_with(files.items[i], start))
            continue;
        const struct tcp_socket *socket =
            socket_table_find(table, strtoull(files.items[i] + strlen(start), NULL, 10));
        if (socket)
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers */
            *APPEND(family.sockets, family.socket_count) = socket;
    }
    return family;
}

/*
 * A fork shares its parent's sockets, and a data loader's adds a few. Without any, parents wait for
 * their youngest child.
 */
static bool tells_more(const struct family *later, const struct family *earlier)
{
    if (later->socket_count || earlier->socket_count)
        return later->socket_count > (later->main->is_fork ? 2 : 1) * earlier->socket_count;
    return !earlier->main || earlier->main->state != 'R';
}

struct family family_of(const char *pid, const struct processes *all,
                        const struct socket_table *table)
{
    struct processes members = {0};
    const struct process *first = processes_find(all, pid);
    if (first)
        *APPEND(members.items, members.count) = *first;
    for (size_t parent = 0; parent < members.count; parent++)
        for (size_t i = 0; i < all->count && members.count < MAX_FAMILY; i++)
            if (strcmp(all->items[i].parent, members.items[parent].pid) == 0)
                *APPEND(members.items, members.count) = all->items[i];

    struct family best = {0};
    for (size_t i = 0; i < members.count; i++) {
        struct family candidate = with_main(&members.items[i], table);
        bool is_better = tells_more(&candidate, &best);
        family_release(is_better ? &best : &candidate);
        if (is_better)
            best = candidate;
    }
    best.members = members;
    return best;
}

bool family_holds(const struct family *family, const struct tcp_socket *socket)
{
    for (size_t i = 0; i < family->socket_count; i++)
        if (family->sockets[i]->inode == socket->inode)
            return true;
    return false;
}

void family_release(struct family *family)
{
    processes_release(&family->members);
    free(family->sockets);
    *family = (struct family){0};
}
