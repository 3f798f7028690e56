#include "dial.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory_file.h"

enum {
    THREAD_STACK_SIZE = 512 << 10
};

/* An address that is silent for this long gets the next as a rival (RFC 8305). */
static const double head_start_seconds = 0.25;

/*
 * Each look-up has a detached thread, which shares only a socket with the loop. libuv's pool has
 * four threads and joins them at exit, so a stuck resolver would hold up everything.
 */
struct lookup {
    struct watch *socket;
};

struct question {
    char *name;
    int port;
    int family;
    int reply_fd;
};

struct reply {
    int status;
    struct addresses addresses;
};

static socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

char *address_text(const union address *address)
{
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo(&address->any, address_size(address), host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return xformat("%s %s", host, port);
}

static int resolve(const char *name, int port, struct addrinfo hints, struct addresses *addresses)
{
    char service[NI_MAXSERV];
    snprintf(service, sizeof(service), "%d", port);
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags |= AI_NUMERICSERV;
    struct addrinfo *found;
    int status = getaddrinfo(name, service, &hints, &found);
    if (status != 0)
        return status;
    addresses->count = 0;
    for (struct addrinfo *next = found; next; next = next->ai_next)
        if (addresses->count < ADDRESS_LIMIT && next->ai_addrlen <= sizeof(union address))
            memcpy(&addresses->items[addresses->count++], next->ai_addr, next->ai_addrlen);
    freeaddrinfo(found);
    return addresses->count ? 0 : EAI_NONAME;
}

bool lookup_numeric(const char *name, int port, struct addresses *addresses)
{
    return resolve(name, port, (struct addrinfo){.ai_flags = AI_NUMERICHOST}, addresses) == 0;
}

static void destroy_question(struct question *question)
{
    close(question->reply_fd);
    free(question->name);
    free(question);
}

static void *answer_question(void *context)
{
    struct question *question = context;
    struct reply reply = {0};
    struct addrinfo hints = {.ai_family = question->family};
    reply.status = resolve(question->name, question->port, hints, &reply.addresses);
    send(question->reply_fd, &reply, sizeof(reply), MSG_NOSIGNAL);
    destroy_question(question);
    return NULL;
}

/* Returns an errno value. The thread takes no signals. */
static int start_thread(struct question *question)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, answer_question, question);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result;
}

struct lookup *lookup_start(struct uv_loop_s *loop, const char *name, int port, int family,
                            loop_callback_f finished, void *context, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        error_format_errno(error, "cannot look up the name");
        return NULL;
    }
    struct question *question = xcalloc(1, sizeof(*question));
    *question = (struct question){xstrdup(name), port, family, ends[1]};
    int result = start_thread(question);
    if (result != 0) {
        error_format(error, "cannot look up the name: %s", strerror(result));
        destroy_question(question);
        close(ends[0]);
        return NULL;
    }
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));
    lookup->socket = watch_create(loop, ends[0], finished, context);
    return lookup;
}

int lookup_result(const struct lookup *lookup, struct addresses *addresses, struct error *error)
{
    struct reply reply;
    if (recv(watch_fd(lookup->socket), &reply, sizeof(reply), 0) != sizeof(reply))
        return error_errno(error, "cannot look up the name");
    if (reply.status == EAI_NONAME || reply.status == EAI_NODATA)
        return error_set(error, "the name is unknown");
    if (reply.status != 0)
        return error_set(error, "cannot look up the name: %s", gai_strerror(reply.status));
    *addresses = reply.addresses;
    return 0;
}

void lookup_destroy(struct lookup *lookup)
{
    if (lookup)
        watch_destroy(lookup->socket);
    free(lookup);
}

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
