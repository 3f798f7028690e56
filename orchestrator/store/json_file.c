#include "store/json_file.h"

#include <errno.h>
#include <string.h>

#include "common/files.h"
#include "model/json.h"

enum {
    MAX_FILE_BYTES = 1 << 29
};

json_t *json_from_time(struct timespec time)
{
    struct tm utc;
    char seconds[32];
    strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", gmtime_r(&time.tv_sec, &utc));
    return json_sprintf("%s.%03ldZ", seconds, time.tv_nsec / 1000000);
}

json_t *json_time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return json_from_time(now);
}

int json_store(const char *path, const json_t *value, struct error *error)
{
    AUTO_FREE char *text = json_to_text(value);
    return file_replace(path, text, strlen(text), 0600, error);
}

/* Indentation is half of a result's bytes, and jansson reads it slowly. No string has a newline. */
static void drop_indentation(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] != ' ' || !kept || text->data[kept - 1] != '\n')
            text->data[kept++] = text->data[i];
    buffer_truncate(text, kept);
}

json_t *json_read_stored(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    AUTO(buffer) text = {0};
    if (file_read(path, MAX_FILE_BYTES, &text, error) < 0) {
        if (errno == ENOENT)
            error_format(error, "it has no %s: its command was killed, or still runs", name);
        return NULL;
    }
    drop_indentation(&text);
    json_error_t syntax;
    json_auto_t *object = json_loadb(buffer_text(&text), text.size, 0, &syntax);
    double format = member_figure(object, "format");
    if (format == JSON_FORMAT)
        return TAKE(object);
    if (!object)
        error_format(error, "%s is damaged at line %d", name, syntax.line);
    else if (format > JSON_FORMAT)
        error_format(error, "%s has format %g, which needs a newer nccl-orchestrate", name, format);
    else
        error_format(error, "%s is damaged: it has no format number", name);
    return NULL;
}
