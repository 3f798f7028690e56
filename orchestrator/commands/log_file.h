/* A log that the user names: a file, compressed with gzip or not, or "-" for standard input. */
#pragma once

#include "common/error.h"
#include "logs/log_lines.h"

enum log_file_status {
    LOG_UNREADABLE = -1,
    LOG_WHOLE,
    LOG_CUT_SHORT, /* an archive without its end; what it has was read */
    LOG_NOT_TEXT,  /* nothing was read */
};

#define LOG_CUT_SHORT_FIX "copy it again, or wait until it is written"

/* Sets `error` unless the log is whole. */
enum log_file_status log_file_read(const char *path, log_line_f *take, void *context,
                                   struct error *error);

/* What to call it in messages. */
const char *log_file_name(const char *path);
