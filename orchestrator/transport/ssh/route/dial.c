#include "dial.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/memory_file.h"

/* An address that is silent for this long gets the next as a rival (RFC 8305). */
static const double head_start_seconds = 0.25;

struct attempt {
    struct dial *dial;
    struct watch *socket;
};

struct dial {
    struct uv_loop_s *loop;
    const struct addresses *addresses;
    struct attempt attempts[ADDRESS_LIMIT];
    size_t started;
    size_t failed;
    int best_error;
    struct alarm *next;
    void (*finished)(void *context, int result);
    void *context;
};

static void note_failure(struct dial *dial, int error_number)
{
    /* A refusal shows that the host is up, which says more than another address's lack of a route.
     */
    if (!dial->best_error || error_number == ECONNREFUSED)
        dial->best_error = error_number;
    if (++dial->failed == dial->addresses->count)
        dial->finished(dial->context, -dial->best_error);
    else
        alarm_set(dial->next, 0);
}

static void on_socket(void *context)
{
    struct attempt *attempt = context;
    struct dial *dial = attempt->dial;
    int fd = watch_take_fd(attempt->socket);
    attempt->socket = NULL;
    int error_number = 0;
    socklen_t size = sizeof(error_number);
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error_number, &size);
    if (error_number == 0) {
        dial->finished(dial->context, fd);
        return;
    }
    descriptor_close(&fd);
    note_failure(dial, error_number);
}

static void try_next_address(void *context)
{
    struct dial *dial = context;
    if (dial->started == dial->addresses->count)
        return;
    const union address *address = &dial->addresses->items[dial->started];
    struct attempt *attempt = &dial->attempts[dial->started++];
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &address->any, address_size(address)) < 0 && errno != EINPROGRESS)) {
        descriptor_close(&fd);
        note_failure(dial, errno);
        return;
    }
    attempt->dial = dial;
    attempt->socket = watch_create(dial->loop, fd, on_socket, attempt);
    watch_set(attempt->socket, false, true);
    alarm_set(dial->next, head_start_seconds);
}

struct dial *dial_start(struct uv_loop_s *loop, const struct addresses *addresses,
                        void (*finished)(void *context, int result), void *context)
{
    struct dial *dial = xcalloc(1, sizeof(*dial));
    dial->loop = loop;
    dial->addresses = addresses;
    dial->finished = finished;
    dial->context = context;
    dial->next = alarm_create(loop, try_next_address, dial);
    alarm_set(dial->next, 0);
    return dial;
}

void dial_destroy(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++)
        watch_destroy(dial->attempts[i].socket);
    alarm_destroy(dial->next);
    free(dial);
}

void dial_tune_socket(int fd, double timeout_seconds)
{
    int on = 1;
    double wanted = timeout_seconds * 1000;
    int milliseconds = wanted < INT_MAX ? (int)wanted : INT_MAX;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof(milliseconds));
}
