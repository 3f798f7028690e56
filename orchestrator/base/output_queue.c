#include "base/output_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"

enum {
    CONGESTED_BYTES = 4 << 20,
    MERGED_BYTES = 64 << 10,
    TO_APPEND = -1,
    TO_REMOVE = -2,
    TO_REPLACE = -3,
};

struct item {
    struct item *next;
    int fd;
    char *path; /* with it, fd is one of the TO_ values */
    struct buffer bytes;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    bool running;
    bool finishing;
    struct item *first;
    struct item *last;
    atomic_size_t waiting_bytes;
    atomic_int stdout_error;
    atomic_int file_error;
} queue = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

struct replacement {
    off_t from;
    off_t to;
    char text[OUTPUT_QUEUE_MAX_REPLACEMENT + 1];
};

/* The file is shortened last, so that its end is there whenever we are killed. */
static int replace_range(int fd, const struct replacement *replacement)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    /* After failed writes, or if the user has emptied it. */
    if (status.st_size < replacement->to)
        return 0;
    if (lseek(fd, replacement->from, SEEK_SET) < 0 ||
        write_all(fd, replacement->text, strlen(replacement->text)) < 0)
        return -1;
    char chunk[MERGED_BYTES];
    ssize_t got;
    for (off_t next = replacement->to; (got = pread(fd, chunk, sizeof(chunk), next)) > 0;
         next += got)
        if (write_all(fd, chunk, (size_t)got) < 0)
            return -1;
    return got < 0 ? -1 : ftruncate(fd, lseek(fd, 0, SEEK_CUR));
}

static void deliver(int fd, const char *path, const void *data, size_t size)
{
    if (path && fd == TO_REMOVE) {
        unlink(path);
        return;
    }
    bool replaces = path && fd == TO_REPLACE;
    if (path)
        fd = open(path, (replaces ? O_RDWR : O_WRONLY | O_APPEND) | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (replaces ? replace_range(fd, data) : write_all(fd, data, size)) < 0) {
        if (path)
            queue.file_error = errno;
        else if (fd == STDOUT_FILENO)
            queue.stdout_error = errno;
    }
    if (path && fd >= 0)
        close(fd);
}

static void *work(UNUSED void *argument)
{
    for (;;) {
        pthread_mutex_lock(&queue.mutex);
        while (!queue.first && !queue.finishing)
            pthread_cond_wait(&queue.changed, &queue.mutex);
        struct item *item = queue.first;
        queue.first = queue.last = NULL;
        pthread_mutex_unlock(&queue.mutex);
        if (!item)
            return NULL;
        while (item) {
            struct item *next = item->next;
            deliver(item->fd, item->path, item->bytes.data, item->bytes.size);
            queue.waiting_bytes -= item->bytes.size + sizeof(*item);
            buffer_release(&item->bytes);
            free(item->path);
            free(item);
            item = next;
        }
    }
}

void output_queue_start(void)
{
    if (!queue.running)
        queue.running = pthread_create(&queue.thread, NULL, work, NULL) == 0;
}

static void enqueue(int fd, const char *path, const void *data, size_t size)
{
    if (!queue.running) {
        deliver(fd, path, data, size);
        return;
    }
    pthread_mutex_lock(&queue.mutex);
    struct item *item = queue.last;
    if (!item || path || item->fd != fd || item->bytes.size > MERGED_BYTES) {
        item = xcalloc(1, sizeof(*item));
        item->fd = fd;
        item->path = xstrdup_optional(path);
        *(queue.last ? &queue.last->next : &queue.first) = item;
        queue.last = item;
        queue.waiting_bytes += sizeof(*item);
    }
    buffer_append(&item->bytes, data, size);
    queue.waiting_bytes += size;
    pthread_cond_signal(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
}

void output_queue_write(int fd, const void *data, size_t size)
{
    enqueue(fd, NULL, data, size);
}

void output_queue_append_to_file(const char *path, const void *data, size_t size)
{
    enqueue(TO_APPEND, path, data, size);
}

void output_queue_replace_in_file(const char *path, size_t from, size_t to, const char *text)
{
    struct replacement replacement = {(off_t)from, (off_t)to, ""};
    snprintf(replacement.text, sizeof(replacement.text), "%s", text);
    enqueue(TO_REPLACE, path, &replacement, sizeof(replacement));
}

void output_queue_remove_file(const char *path)
{
    enqueue(TO_REMOVE, path, "", 0);
}

bool output_queue_is_congested(void)
{
    return queue.waiting_bytes > CONGESTED_BYTES;
}

int output_queue_stdout_error(void)
{
    return queue.stdout_error;
}

int output_queue_file_error(void)
{
    return queue.file_error;
}

void output_queue_finish(void)
{
    if (!queue.running)
        return;
    pthread_mutex_lock(&queue.mutex);
    queue.finishing = true;
    pthread_cond_signal(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
    pthread_join(queue.thread, NULL);
    queue.running = queue.finishing = false;
}
