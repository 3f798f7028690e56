/* nccl-verbs. See common/verbs.h for its commands. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../probe/probe.h"
#include "common/probe.h"
#include "connection.h"

enum {
    SETTINGS = 3,
    WORDS_OF_CONNECTION = 3,
    STACK_BYTES = 512 << 10,
};

static void list_devices(const char *topic)
{
    calling("dlopen");
    const char *failure = verbs_load();
    if (failure) {
        tell("detail", "%s", failure);
        tell("outcome", PROBE_NO_LIBRARY);
        return;
    }
    calling("ibv_get_device_list");
    for (struct ibv_device **device = verbs_devices(); *device; device++) {
        AUTO_FREE char *path = xformat("%s/device/%s", topic, verbs.get_device_name(*device));
        calling("ibv_open_device");
        tell(path, "%s", verbs.open_device(*device) ? "" : strerror(errno));
    }
    tell("outcome", PROBE_DONE);
}

struct worker {
    pthread_t thread;
    bool has_thread;
    void (*step)(struct connection *);
    struct connection *connection;
};

static void *work(void *context)
{
    const struct worker *worker = context;
    worker->step(worker->connection);
    return NULL;
}

/* At once, so that dead paths take no longer than one does. */
static void on_each(struct connection *connections, size_t count, void (*step)(struct connection *))
{
    AUTO_FREE struct worker *workers = xcalloc(count, sizeof(*workers));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.step = step, .connection = &connections[i]};
        workers[i].has_thread = pthread_create(&workers[i].thread, &small, work, &workers[i]) == 0;
        if (!workers[i].has_thread)
            step(&connections[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (workers[i].has_thread)
            pthread_join(workers[i].thread, NULL);
}

static uint16_t number_in(const char *word, int base)
{
    return (uint16_t)strtoul(word, NULL, base);
}

/* Leaves if the controller has gone. */
static const char *next_line(void)
{
    static char line[VERBS_CARD_DIGITS + 2];
    fflush(stdout);
    if (!fgets(line, sizeof(line), stdin))
        _exit(0);
    return line;
}

static void print_card(const struct connection *connection)
{
    if (connection->failure) {
        printf("0 %s\n", connection->failure);
        return;
    }
    printf("%u ", mtu_bytes(connection->own.mtu));
    for (size_t i = 0; i < sizeof(struct card); i++)
        printf("%02x", ((const unsigned char *)&connection->own)[i]);
    putchar('\n');
}

static void read_card(struct connection *connection)
{
    const char *digits = next_line();
    connection->has_peer = strlen(digits) > VERBS_CARD_DIGITS;
    for (size_t i = 0; i < sizeof(struct card) && connection->has_peer; i++)
        ((unsigned char *)&connection->peer)[i] =
            (unsigned char)number_in((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, 16);
}

static _Noreturn void send_packets(char *const *settings, size_t count)
{
    const char *failure = verbs_load();
    struct connection *connections = xcalloc(count, sizeof(*connections));
    for (size_t i = 0; i < count; i++) {
        char *const *words = settings + SETTINGS + WORDS_OF_CONNECTION * i;
        connections[i] = (struct connection){.device = words[0],
                                             .port = (uint8_t)number_in(words[1], 10),
                                             .gid_index = (uint8_t)number_in(words[2], 10),
                                             .traffic_class = (uint8_t)number_in(settings[0], 10),
                                             .service_level = (uint8_t)number_in(settings[1], 10),
                                             .pkey_index = number_in(settings[2], 10),
                                             .failure = xstrdup_optional(failure)};
        if (!failure)
            connection_open(&connections[i]);
        print_card(&connections[i]);
    }

    for (size_t i = 0; i < count; i++)
        read_card(&connections[i]);
    on_each(connections, count, connection_connect);
    for (size_t i = 0; i < count; i++)
        putchar('\n');

    for (size_t i = 0; i < count; i++)
        next_line();
    on_each(connections, count, connection_send);
    for (size_t i = 0; i < count; i++)
        printf("%u %s\n", connections[i].arrived,
               connections[i].failure ? connections[i].failure : "");
    for (;;)
        next_line();
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "list") == 0) {
        list_devices(argv[2]);
        _exit(0);
    }
    if (argc > 2 + SETTINGS && strcmp(argv[1], "send") == 0)
        send_packets(argv + 2, (size_t)(argc - 2 - SETTINGS) / WORDS_OF_CONNECTION);
    fputs("nccl-verbs is started by nccl-orchestrate check\n", stderr);
    return 2;
}
