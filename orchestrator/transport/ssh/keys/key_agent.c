#include "key_agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/memory_file.h"
#include "signer.h"

enum {
    REQUEST_IDENTITIES = 11,
    IDENTITIES_ANSWER = 12,
    SIGN_REQUEST = 13,
    SIGN_RESPONSE = 14,
    FLAG_RSA_SHA2_256 = 2,
    FLAG_RSA_SHA2_512 = 4,
    REPLY_SIZE_LIMIT = 1 << 20,
};

struct key_agent_request {
    struct key_agent_request *next;
    struct buffer message;  /* what is yet to be sent */
    struct alarm *answered; /* NULL once its owner has let go */
    bool is_done;
    struct buffer reply;
};

/* Requests go out one at a time, since some agents do not read ahead. */
struct key_agent {
    struct watch *socket; /* NULL once it has failed */
    struct alarm *listed; /* rings with the list, or at its deadline */
    struct key_agent_request *listing;
    struct waitlist waiting;
    struct key_agent_request *first;
    struct key_agent_request *last;
    struct buffer input;
    struct public_key *keys;
    size_t key_count;
};

static void free_request(struct key_agent_request *request)
{
    buffer_release(&request->message);
    buffer_release(&request->reply);
    free(request);
}

static void finish_first(struct key_agent *agent, struct field reply)
{
    struct key_agent_request *request = agent->first;
    agent->first = request->next;
    request->is_done = true;
    buffer_append(&request->reply, reply.data, reply.size);
    if (request->answered)
        alarm_set(request->answered, 0);
    else
        free_request(request);
}

static void disconnect(struct key_agent *agent)
{
    watch_destroy(TAKE(agent->socket));
    while (agent->first)
        finish_first(agent, field_view("", 0));
}

static bool receive_reply(struct key_agent *agent)
{
    char chunk[16384];
    ssize_t got = recv(watch_fd(agent->socket), chunk, sizeof(chunk), 0);
    if (got < 0 && errno == EAGAIN)
        return true;
    if (got <= 0 || !agent->first ||
        !buffer_append_capped(&agent->input, chunk, (size_t)got, REPLY_SIZE_LIMIT))
        return false;
    struct field input = field_view(agent->input.data, agent->input.size);
    struct field reply = field_get_string(&input);
    if (!input.failed) {
        finish_first(agent, reply);
        buffer_truncate(&agent->input, 0);
    }
    return true;
}

static bool send_request(struct key_agent *agent)
{
    struct buffer *message = agent->first ? &agent->first->message : NULL;
    if (message && message->size) {
        ssize_t sent = send(watch_fd(agent->socket), message->data, message->size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            return false;
        buffer_consume(message, sent > 0 ? (size_t)sent : 0);
    }
    watch_set(agent->socket, true, message && message->size);
    return true;
}

static void on_socket(void *context)
{
    struct key_agent *agent = context;
    if (!receive_reply(agent) || !send_request(agent))
        disconnect(agent);
}

static struct key_agent_request *enqueue(struct key_agent *agent, const void *body, size_t size,
                                         struct alarm *answered)
{
    struct key_agent_request *request = xcalloc(1, sizeof(*request));
    request->answered = answered;
    request->is_done = !agent->socket;
    if (request->is_done) {
        alarm_set(answered, 0);
        return request;
    }
    field_put_string(&request->message, body, size);
    *(agent->first ? &agent->last->next : &agent->first) = request;
    agent->last = request;
    watch_set(agent->socket, true, true);
    return request;
}

static void on_listed(void *context)
{
    struct key_agent *agent = context;
    if (!agent->listing->is_done)
        disconnect(agent);
    struct field reply = field_view(agent->listing->reply.data, agent->listing->reply.size);
    uint32_t count = field_get_byte(&reply) == IDENTITIES_ANSWER ? field_get_number(&reply) : 0;
    for (uint32_t i = 0; i < count && !reply.failed; i++) {
        struct field blob = field_get_string(&reply);
        field_get_string(&reply); /* its comment */
        struct public_key key;
        if (public_key_from_blob(&key, blob.data, blob.size))
            *APPEND(agent->keys, agent->key_count) = key;
    }
    alarm_clear(agent->listed);
    key_agent_request_destroy(TAKE(agent->listing));
    waitlist_wake(&agent->waiting);
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof(address.sun_path))
        return -1;
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        descriptor_close(&fd);
    return fd;
}

struct key_agent *key_agent_create(struct uv_loop_s *loop, const char *path, double timeout_seconds)
{
    struct key_agent *agent = xcalloc(1, sizeof(*agent));
    int fd = connect_to(path);
    if (fd >= 0) {
        agent->socket = watch_create(loop, fd, on_socket, agent);
        agent->listed = alarm_create(loop, on_listed, agent);
        alarm_set(agent->listed, timeout_seconds);
        agent->listing = enqueue(agent, &(char){REQUEST_IDENTITIES}, 1, agent->listed);
    }
    return agent;
}

bool key_agent_is_ready(struct key_agent *agent, struct waiter *waiter)
{
    if (agent->listing)
        waiter_join(waiter, &agent->waiting);
    return !agent->listing;
}

const struct public_key *key_agent_keys(const struct key_agent *agent, size_t *count)
{
    *count = agent->key_count;
    return agent->keys;
}

void key_agent_destroy(struct key_agent *agent)
{
    if (!agent)
        return;
    key_agent_request_destroy(agent->listing);
    disconnect(agent);
    alarm_destroy(agent->listed);
    for (size_t i = 0; i < agent->key_count; i++)
        public_key_release(&agent->keys[i]);
    free(agent->keys);
    buffer_release(&agent->input);
    free(agent);
}

static uint32_t signature_flags(struct field data)
{
    struct field algorithm = login_request_algorithm(data);
    if (field_equals(algorithm, "rsa-sha2-512"))
        return FLAG_RSA_SHA2_512;
    return field_equals(algorithm, "rsa-sha2-256") ? FLAG_RSA_SHA2_256 : 0;
}

struct key_agent_request *key_agent_sign(struct key_agent *agent, const struct public_key *key,
                                         struct field data, struct alarm *answered)
{
    AUTO(buffer) body = {0};
    buffer_append_char(&body, SIGN_REQUEST);
    field_put_string(&body, key->blob.data, key->blob.size);
    field_put_string(&body, data.data, data.size);
    field_put_number(&body, signature_flags(data));
    struct key_agent_request *request = enqueue(agent, body.data, body.size, answered);
    return request;
}

bool key_agent_signature(const struct key_agent_request *request, struct buffer *signature)
{
    struct field reply = field_view(request->reply.data, request->reply.size);
    if (field_get_byte(&reply) == SIGN_RESPONSE) {
        struct field wrapped = field_get_string(&reply);
        field_get_string(&wrapped); /* the algorithm */
        struct field bare = field_get_string(&wrapped);
        buffer_append(signature, bare.data, bare.size);
    }
    return request->is_done;
}

void key_agent_request_destroy(struct key_agent_request *request)
{
    if (request && request->is_done)
        free_request(request);
    else if (request)
        request->answered = NULL;
}
