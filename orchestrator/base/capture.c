#include "base/capture.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory_file.h"

enum {
    INPUT,
    OUTPUT,
    DIAGNOSTICS
};

struct capture {
    struct child *child;
    struct alarm *deadline;
    int files[3];
    struct error error; /* what to report when the deadline rings */
    void (*finished)(void *context, bool succeeded, const char *text);
    void *context;
};

static void on_exit_of_program(void *context, int status)
{
    struct capture *capture = context;
    struct buffer text = {0};
    memory_file_read(capture->files[status == 0 ? OUTPUT : DIAGNOSTICS], 0, &text);
    capture->finished(capture->context, status == 0, buffer_text(&text));
    buffer_release(&text);
    capture_cancel(capture);
}

static void on_deadline(void *context)
{
    struct capture *capture = context;
    capture->finished(capture->context, false, capture->error.text);
    capture_cancel(capture);
}

struct capture *capture_start(struct uv_loop_s *loop, struct children *children,
                              const struct capture_options *options)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));
    capture->finished = options->finished;
    capture->context = options->context;
    capture->deadline = alarm_create(loop, on_deadline, capture);
    int *files = capture->files;
    files[INPUT] = memory_file_create(options->input, strlen(options->input));
    files[OUTPUT] = memory_file_create("", 0);
    files[DIAGNOSTICS] = memory_file_create("", 0);
    struct child_options child = {
        .arguments = options->arguments,
        .variables = options->variables,
        .stdio = {files[INPUT], files[OUTPUT], files[DIAGNOSTICS]},
        .exited = on_exit_of_program,
        .context = capture,
    };
    const char *program = options->arguments->items[0];
    if (files[INPUT] < 0 || files[OUTPUT] < 0 || files[DIAGNOSTICS] < 0)
        error_format_errno(&capture->error, "cannot start %s", program);
    else
        capture->child = child_start(children, &child, &capture->error);
    if (capture->child)
        error_format(&capture->error, "%s did not finish within %g s", program,
                     options->timeout_seconds);
    alarm_set(capture->deadline, capture->child ? options->timeout_seconds : 0);
    return capture;
}

void capture_cancel(struct capture *capture)
{
    if (!capture)
        return;
    child_destroy(capture->child);
    alarm_destroy(capture->deadline);
    for (size_t i = 0; i < COUNT_OF(capture->files); i++)
        descriptor_close(&capture->files[i]);
    free(capture);
}
