#include "sheet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/files.h"

__attribute__((format(printf, 3, 0))) static void put(struct fact_writer *writer, const char *value,
                                                      const char *key_format, va_list args)
{
    AUTO_FREE char *key = xvformat(key_format, args);
    wire_put_text(&writer->call->output, key);
    wire_put_text(&writer->call->output, value);
}

void fact_put(struct fact_writer *writer, const char *value, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    put(writer, value, key_format, args);
    va_end(args);
}

void fact_put_number(struct fact_writer *writer, uint64_t value, const char *key_format, ...)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, value);
    va_list args;
    va_start(args, key_format);
    put(writer, text, key_format, args);
    va_end(args);
}

void fact_put_file(struct fact_writer *writer, const char *folder, const char *file,
                   const char *key_format, ...)
{
    AUTO_FREE char *line = first_line("%s/%s", folder, file);
    va_list args;
    va_start(args, key_format);
    if (*line)
        put(writer, line, key_format, args);
    va_end(args);
}

char *file_start(const char *path, size_t limit)
{
    struct buffer text = {0};
    struct error ignored;
    file_read(path, limit, &text, &ignored);
    return buffer_take(&text);
}

char *first_line(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    AUTO_FREE char *path = xvformat(path_format, args);
    va_end(args);
    char *text = file_start(path, 4096);
    text[strcspn(text, "\n")] = '\0';
    return text;
}

struct string_list names_in(const char *folder_format, ...)
{
    va_list args;
    va_start(args, folder_format);
    AUTO_FREE char *folder = xvformat(folder_format, args);
    va_end(args);
    struct string_list names = {0};
    struct error ignored;
    folder_list(folder, &names, &ignored);
    return names;
}

char *link_name(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    AUTO_FREE char *path = xvformat(path_format, args);
    va_end(args);
    AUTO_FREE char *target = link_read(path);
    return xstrdup(target ? path_name(target) : "");
}
