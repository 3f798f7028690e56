#include "commands/early_signals.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "model/json.h"

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

/* Made beforehand, since a handler can do little more than write. */
static char object[512];
static size_t object_size;
static pid_t owner; /* a forked child inherits the handler */

static void on_signal(int number)
{
    UNUSED ssize_t written = write(STDOUT_FILENO, object, getpid() == owner ? object_size : 0);
    _exit(128 + number);
}

static void replace_handlers(void (*expected)(int), void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction present;
        if (sigaction(numbers[i], NULL, &present) == 0 && present.sa_handler == expected)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void early_signals_catch(const char *command_name)
{
    object_size = (size_t)snprintf(
        object, sizeof(object),
        "{\"format\": %d, \"command\": \"%s\", \"ok\": false, \"verdict\": \"unknown\", "
        "\"findings\": [{\"id\": "
        "\"interrupted\", "
        "\"severity\": \"error\", \"hosts\": [], \"message\": \"ended by a signal before any host "
        "was touched\", \"fix\": \"\"}]}\n",
        JSON_FORMAT, command_name);
    owner = getpid();
    replace_handlers(SIG_DFL, on_signal);
}

void early_signals_release(void)
{
    replace_handlers(on_signal, SIG_DFL);
}
