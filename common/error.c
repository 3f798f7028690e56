#include "common/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void store(struct error *error, int code,
                                                        const char *format, va_list args)
{
    int saved_errno = errno;
    AUTO_FREE char *text = xvformat(format, args);
    snprintf(error->text, sizeof(error->text), "%s%s%s", text, code ? ": " : "",
             code ? strerror(code) : "");
    error->code = code;
    errno = saved_errno;
}

void error_format(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    store(error, 0, format, args);
    va_end(args);
}

void error_format_errno(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    store(error, errno, format, args);
    va_end(args);
}

bool error_is_lack_of_room(const struct error *error)
{
    return error->code == ENOSPC || error->code == EDQUOT;
}
