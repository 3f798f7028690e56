#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../support/files.h"
#include "common/files.h"
#include "facts.h"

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
