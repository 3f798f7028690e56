#include "task.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

void task_change(struct task_call *call, enum change_action action, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    change_put(&call->output, &(struct change){action, text});
}

void task_still_working(void)
{
    static double last_sent;
    double now = clock_seconds();
    if (now - last_sent >= 1) {
        last_sent = now;
        write_all(REPORT_FD, ".", 1);
    }
}

struct string_list login_variables(const struct environment *environment)
{
    struct string_list variables = variables_of_process();
    environment_apply(environment, &variables);
    return variables;
}
