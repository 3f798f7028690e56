#include "config/env_edit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "encoding.h"

enum {
    MAX_FILE_SIZE = 16 << 20
};

/* How a file was saved. Its code units are bytes, or UTF-16's pairs of them. */
struct file_format {
    size_t unit_size;
    bool big_endian;
    const char *line_end;
    size_t text_size; /* without a DOS end mark */
};

char *env_edit_section(const struct env_edit *edit)
{
    struct buffer text = {0};
    buffer_printf(&text, "[env run %s]\n", edit->run->name);
    for (size_t i = 0; i < edit->change_count; i++) {
        const struct env_change *change = &edit->changes[i];
        if (change->hides_inherited)
            buffer_printf(&text, "; hides the %s that the hosts' login or nccl.conf sets\n",
                          change->name);
        if (change->value)
            buffer_printf(&text, "%s =%s%s\n", change->name, *change->value ? " " : "",
                          change->value);
        else
            buffer_printf(&text, "unset %s\n", change->name);
    }
    return buffer_take(&text);
}

static unsigned unit_at(const struct buffer *file, const struct file_format *format, size_t offset)
{
    if (offset >= file->size)
        return 0;
    const unsigned char *bytes = (const unsigned char *)file->data + offset;
    if (format->unit_size == 1)
        return *bytes;
    return (unsigned)bytes[!format->big_endian] << 8 | bytes[format->big_endian];
}

static struct file_format format_of(const struct buffer *file)
{
    struct file_format format = {.unit_size = 1, .line_end = "\n", .text_size = file->size};
    if (encoding_is_utf16((const unsigned char *)file->data, file->size, &format.big_endian))
        format.unit_size = 2;
    if (unit_at(file, &format, file->size - format.unit_size) == DOS_END_OF_FILE)
        format.text_size -= format.unit_size;
    for (size_t i = 0; i < file->size && unit_at(file, &format, i) != '\n'; i += format.unit_size)
        if (unit_at(file, &format, i) == '\r') {
            format.line_end = unit_at(file, &format, i + format.unit_size) == '\n' ? "\r\n" : "\r";
            break;
        }
    return format;
}

static void append_ascii(struct buffer *out, const struct file_format *format, const char *text)
{
    for (; *text; text++) {
        const char alone[] = {*text, '\0'};
        for (const char *next = *text == '\n' ? format->line_end : alone; *next; next++) {
            char unit[] = {0, 0};
            unit[format->unit_size == 2 && format->big_endian] = *next;
            buffer_append(out, unit, format->unit_size);
        }
    }
}

int env_edit_read(const struct cluster *cluster, struct buffer *before, struct error *error)
{
    struct stat status;
    if (stat(cluster->path, &status) < 0)
        return error_errno(error, "cannot read %s", cluster->path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", cluster->path);
    if (access(cluster->path, W_OK) < 0)
        return error_errno(error, "cannot write %s", cluster->path);
    return file_read(cluster->path, MAX_FILE_SIZE, before, error);
}

static int check_unchanged(const struct cluster *cluster, const struct buffer *before,
                           struct error *error)
{
    AUTO(buffer) now = {0};
    AUTO_FREE char *target = realpath(cluster->path, NULL);
    if (env_edit_read(cluster, &now, error) < 0)
        return -1;
    if (!buffer_equal(&now, before) || !target || strcmp(target, cluster->absolute_path) != 0)
        return error_set(error, "%s changed during the search", cluster->path);
    return 0;
}

/* Makes the file hold `text`, given that its first `kept` bytes do already. */
static int write_tail(int fd, const struct buffer *text, size_t kept)
{
    if (lseek(fd, (off_t)kept, SEEK_SET) < 0 ||
        write_all(fd, text->data + kept, text->size - kept) < 0 ||
        ftruncate(fd, (off_t)text->size) < 0)
        return -1;
    return fsync(fd);
}

/* In place, so that links, owner and ACL stay, and no failure can reach the user's own text. */
static int store(const char *path, const struct buffer *before, const struct buffer *after,
                 size_t kept, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    int result = write_tail(fd, after, kept) < 0 ? error_errno(error, "cannot write %s", path) : 0;
    if (result < 0 && write_tail(fd, before, kept) < 0)
        error_format(error, "%s; nor take back what was written, so check its end", error->text);
    close(fd);
    return result;
}

int env_edit_write(const struct env_edit *edit, const struct buffer *before, struct error *error)
{
    const struct cluster *cluster = edit->cluster;
    struct file_format format = format_of(before);
    unsigned last = unit_at(before, &format, format.text_size - format.unit_size);
    AUTO_FREE char *section = env_edit_section(edit);
    AUTO(buffer) after = {0};
    buffer_append(&after, buffer_text(before), format.text_size);
    append_ascii(&after, &format, last == '\n' || last == '\r' ? "\n" : "\n\n");
    append_ascii(&after, &format, "; Measured by tune, for this run only.\n");
    append_ascii(&after, &format, section);
    buffer_append(&after, buffer_text(before) + format.text_size, before->size - format.text_size);

    struct cluster *edited = cluster_parse(cluster->path, after.data, after.size, error);
    if (!edited)
        return error_set(error, "the edited file would not load: %s", error->text);
    cluster_destroy(edited);
    if (check_unchanged(cluster, before, error) < 0)
        return -1;
    return store(cluster->absolute_path, before, &after, format.text_size, error);
}
