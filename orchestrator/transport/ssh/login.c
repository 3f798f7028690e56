#include "login.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory_file.h"
#include "failure.h"
#include "libssh2/session.h"
#include "openssh/openssh.h"
#include "route/bastion.h"

/* By default sshd begins to drop connections when ten have not yet logged in. */
enum {
    ENDPOINT_LIMIT = 8,
    DROP_LIMIT = 3,
    GREETING_LIMIT = 1024,
};

static const double drop_pause_seconds = 0.2;

/* A host that has not answered by then costs no CPU, so it need not keep others in the queue. */
static const double silent_host_seconds = 1;

void login_disconnect(struct ssh_stream *stream)
{
    if (stream->backend)
        stream->backend->destroy(stream->backend_state);
    dial_destroy(TAKE(stream->dial));
    lookup_destroy(TAKE(stream->lookup));
    descriptor_close(&stream->tunnel_fd);
    watch_destroy(TAKE(stream->greeting));
    free(TAKE(stream->host_key));
    stream->backend = NULL;
    alarm_clear(stream->base.deadline);
    waiter_leave(&stream->base.waiter);
    semaphore_release(&stream->preparation);
    semaphore_release(&stream->endpoint);
    semaphore_release(&stream->base.start);
}

bool login_finish(struct ssh_stream *stream)
{
    /* Not earlier: a key whose fingerprint made the user stop must be new the next time too. */
    struct error error;
    if (trust_record(&stream->trust, &error) < 0)
        stream_log(&stream->base, "%s", error.text);
    last_login_store(stream);
    key_search_leave(stream);
    semaphore_release(&stream->endpoint);
    const char *option = stream->settings.foreign_option;
    struct stream_login login = {
        .host_key = stream->host_key,
        .safeguard = stream->credentials.safeguard,
        .cluster_key_was_refused = stream->credentials.cluster_key_was_refused,
        .is_behind_jump_host = stream->settings.jump,
        .is_relayed = stream->settings.jump || (option && strcmp(option, "ProxyCommand") == 0),
    };
    return stream_opened(&stream->base, &login);
}

static void restart_after(struct ssh_stream *stream, double seconds)
{
    login_disconnect(stream);
    stream->stage = STAGE_ROUTE;
    alarm_set(stream->base.wake, seconds);
}

void login_reconnect(struct ssh_stream *stream)
{
    stream_log(&stream->base, "connecting again, to stay under the host's limit on attempts");
    restart_after(stream, 0);
}

void login_dropped(struct ssh_stream *stream)
{
    if (++stream->drop_count == DROP_LIMIT) {
        fail_hung_up(stream);
        return;
    }
    stream_log(&stream->base, "the host dropped the connection; trying again");
    restart_after(stream, drop_pause_seconds * stream->drop_count * stream->drop_count);
}

static void choose_openssh(struct ssh_stream *stream, const char *reason)
{
    stream->uses_openssh = true;
    stream_log(&stream->base, "using the system's ssh: %s", reason);
}

bool login_hand_over(struct ssh_stream *stream, const char *reason)
{
    if (!stream->client->ssh_program)
        return false;
    choose_openssh(stream, reason);
    stream->login.needs_system = true;
    restart_after(stream, 0);
    return true;
}

void login_take_back(struct ssh_stream *stream)
{
    stream_log(&stream->base, "the system's ssh failed; going on with libssh2");
    stream->uses_openssh = stream->ssh_is_precaution = false;
    if (!stream->greeting) {
        restart_after(stream, 0);
        return;
    }
    stream->backend->destroy(stream->backend_state);
    session_start(stream, watch_take_fd(TAKE(stream->greeting)));
}

bool login_verify_host(struct ssh_stream *stream, const struct public_key *key)
{
    enum key_trust standing = trust_check(&stream->trust, key);
    if (standing != TRUST_KNOWN && (standing != TRUST_NEW || stream->settings.strict_host_keys)) {
        fail_host_key(stream, standing);
        return false;
    }
    if (standing == TRUST_NEW) {
        AUTO_FREE char *fingerprint = public_key_fingerprint(key);
        stream_log(&stream->base, "accepted the new host key %s %s", key->type, fingerprint);
        trust_accept(&stream->trust, key);
    }
    free(stream->host_key);
    stream->host_key = public_key_text(key);
    return true;
}

/* Each step returns true if the next can follow at once. */
static bool read_settings(struct ssh_stream *stream)
{
    struct ssh_client *client = stream->client;
    if (!semaphore_acquire(&client->queries, &stream->preparation))
        return false;
    struct error error;
    enum progress progress = user_config_resolve(client->config, &stream->base.target,
                                                 &stream->base.waiter, &stream->settings, &error);
    if (progress == PROGRESS_FAILED)
        stream_end(&stream->base, STREAM_UNREACHABLE, "correct ~/.ssh/config", "%s", error.text);
    if (progress != PROGRESS_DONE)
        return false;
    semaphore_release(&stream->preparation);
    stream->settings.strict_host_keys |= client->options.strict_host_keys;
    trust_load(&stream->trust, client->trust_store, &stream->settings);
    stream->login = last_login_of(stream);
    stream->is_first_login = last_login_is_missing(stream) && !stream->base.target.has_cluster_key;
    stream->stage = STAGE_AGENT;
    return true;
}

static void choose_backend(struct ssh_stream *stream)
{
    const char *option = stream->settings.foreign_option;
    if (!stream->client->ssh_program)
        return;
    if (stream->control_path) {
        choose_openssh(stream, "one connection to this jump host serves all hosts behind it");
    } else if (option) {
        AUTO_FREE char *reason = xformat("ssh_config sets %s", option);
        choose_openssh(stream, reason);
    } else if (trust_lists(&stream->trust, KNOWN_AUTHORITY, NULL)) {
        choose_openssh(stream, "libssh2 cannot check host certificates");
    } else if (stream->login.needs_system) {
        choose_openssh(stream, "the last login showed that libssh2 cannot log in");
    }
}

static bool await_agent(struct ssh_stream *stream)
{
    struct ssh_client *client = stream->client;
    const char *path = stream->settings.agent_socket;
    if (path) {
        stream->key_agent = name_table_get(&client->key_agents, path);
        if (!stream->key_agent) {
            stream->key_agent =
                key_agent_create(client->base.loop, path, client->base.timeout_seconds);
            name_table_put(&client->key_agents, path, stream->key_agent);
        }
        if (!key_agent_is_ready(stream->key_agent, &stream->base.waiter))
            return false;
    }
    choose_backend(stream);
    stream->stage = STAGE_ROUTE;
    return true;
}

static void on_lookup(void *context)
{
    struct ssh_stream *stream = context;
    struct error error;
    if (lookup_result(stream->lookup, &stream->addresses, &error) < 0)
        fail_to_resolve(stream, error.text);
    else
        restart_after(stream, 0);
}

static bool find_route(struct ssh_stream *stream)
{
    const struct settings *settings = &stream->settings;
    if (settings->jump && !bastion_await(stream))
        return false;
    if (settings->jump || stream->uses_openssh || stream->addresses.count ||
        lookup_numeric(settings->host_name, settings->port, &stream->addresses)) {
        stream->stage = STAGE_QUEUE;
        return true;
    }
    if (!semaphore_acquire(&stream->client->lookups, &stream->preparation))
        return false;
    struct error error;
    stream->stage = STAGE_LOOKUP;
    stream_await(&stream->base, "the name to resolve");
    stream->lookup = lookup_start(stream->client->base.loop, settings->host_name, settings->port,
                                  settings->address_family, on_lookup, stream, &error);
    if (!stream->lookup)
        fail_on_controller(stream, error.text);
    return false;
}

static struct semaphore *find_endpoint(struct ssh_stream *stream)
{
    AUTO_FREE char *name = stream->addresses.count ? address_text(&stream->addresses.items[0])
                                                   : xformat("%s %d", stream->settings.host_name,
                                                             stream->settings.port);
    struct semaphore *semaphore = name_table_get(&stream->client->endpoints, name);
    if (!semaphore) {
        semaphore = xcalloc(1, sizeof(*semaphore));
        semaphore->limit = ENDPOINT_LIMIT;
        name_table_put(&stream->client->endpoints, name, semaphore);
    }
    return semaphore;
}

/* The greeting has come, or the wait for it is over. It stays unread, for either backend. */
static void on_greeting(void *context)
{
    struct ssh_stream *stream = context;
    char greeting[GREETING_LIMIT + 1] = "";
    if (recv(watch_fd(stream->greeting), greeting, GREETING_LIMIT, MSG_PEEK) > 0 &&
        strstr(greeting, "SSH-"))
        first_login_note_server(stream, server_kind_of(greeting));
    alarm_clear(stream->base.wake);
    stream->stage = STAGE_BACKEND;
    struct error ignored;
    if (stream->server == SERVER_PENALISES &&
        descriptors_check_openssh(stream->client, &ignored) == 0) {
        choose_openssh(stream, "this is a first login, and the host would penalise a failed try");
        stream->ssh_is_precaution = true;
        watch_set(stream->greeting, false, false);
        openssh_start(stream);
    } else {
        session_start(stream, watch_take_fd(TAKE(stream->greeting)));
    }
}

static void use_connection(struct ssh_stream *stream, int fd)
{
    if (!stream->is_first_login || !stream->client->ssh_program ||
        stream->server != SERVER_UNKNOWN) {
        stream->stage = STAGE_BACKEND;
        session_start(stream, fd);
        return;
    }
    stream->stage = STAGE_GREETING;
    stream->greeting = watch_create(stream->client->base.loop, fd, on_greeting, stream);
    stream_await(&stream->base, "the SSH handshake");
    alarm_set(stream->base.wake, first_login_timeout_seconds(stream));
}

static void on_dialled(void *context, int result)
{
    struct ssh_stream *stream = context;
    if (result < 0) {
        fail_to_connect(stream, -result);
        return;
    }
    dial_destroy(TAKE(stream->dial));
    alarm_clear(stream->base.wake);
    dial_tune_socket(result, stream_ack_timeout_seconds(stream));
    use_connection(stream, result);
}

static void start_backend(struct ssh_stream *stream)
{
    stream->stage = STAGE_BACKEND;
    if (stream->uses_openssh) {
        openssh_start(stream);
    } else if (stream->settings.jump) {
        int fd = bastion_open_tunnel(stream);
        if (fd >= 0)
            use_connection(stream, fd);
    } else {
        stream->stage = STAGE_DIAL;
        stream_await(&stream->base, "a connection");
        alarm_set(stream->base.wake, silent_host_seconds);
        stream->dial =
            dial_start(stream->client->base.loop, &stream->addresses, on_dialled, stream);
    }
}

/* This late, to learn from the logins that went before. Returns false to wait for one more. */
static bool plan_credentials(struct ssh_stream *stream)
{
    credentials_plan(stream);
    if (key_search_admits(stream))
        return true;
    credentials_release(&stream->credentials);
    semaphore_release(&stream->endpoint);
    semaphore_release(&stream->base.start);
    return false;
}

static void await_turn(struct ssh_stream *stream)
{
    if (!semaphore_acquire(find_endpoint(stream), &stream->endpoint) ||
        !semaphore_acquire(&stream->client->base.starts, &stream->base.start))
        return;
    if (!stream->credentials.is_planned && !plan_credentials(stream))
        return;
    const char *obstacle = stream->uses_openssh ? NULL : session_obstacle(stream);
    if (obstacle && stream->client->ssh_program)
        choose_openssh(stream, obstacle);
    start_backend(stream);
}

void login_advance(struct ssh_stream *stream)
{
    if (stream->stage == STAGE_SETTINGS && !read_settings(stream))
        return;
    if (stream->stage == STAGE_AGENT && !await_agent(stream))
        return;
    if (stream->stage == STAGE_ROUTE && !find_route(stream))
        return;
    if (stream->stage == STAGE_QUEUE)
        await_turn(stream);
    else if (stream->stage == STAGE_DIAL)
        semaphore_release(&stream->base.start);
    else if (stream->stage == STAGE_GREETING)
        on_greeting(stream);
}
