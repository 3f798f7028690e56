#include "client.h"

#include <stdint.h>
#include <sys/resource.h>

#include "base/memory_file.h"
#include "common/files.h"
#include "failure.h"
#include "libssh2/connection.h"
#include "login.h"
#include "route/bastion.h"

enum {
    QUERY_LIMIT = 16,
    SPARE = 24, /* for the loop, and the rest of the program */
    PER_LOOKUP = 3,
    PER_OPENSSH = 5,
    PER_OPENSSH_LOGIN = 5, /* more, until it has logged in: askpass, known hosts and keys */
    LOOKUP_LIMIT = 256,
};

static void open_stream(struct stream *base)
{
    struct ssh_stream *stream = (struct ssh_stream *)base;
    stream->client = (struct ssh_client *)base->transport;
    stream->tunnel_fd = -1;
    stream->preparation.waiter.alarm = stream->endpoint.waiter.alarm = base->wake;
    if (base->command)
        stream->client->lookups.limit = descriptors_lookup_limit(stream->client);
}

static void advance(struct stream *base)
{
    struct ssh_stream *stream = (struct ssh_stream *)base;
    if (stream->backend)
        stream->backend->advance(stream->backend_state);
    else
        login_advance(stream);
}

static void notice_backlog(struct stream *base)
{
    struct ssh_stream *stream = (struct ssh_stream *)base;
    stream->backend->notice_backlog(stream->backend_state);
}

static void time_out(struct stream *base)
{
    struct ssh_stream *stream = (struct ssh_stream *)base;
    if (terminal_was_busy(stream->client->terminal, base->transport->timeout_seconds))
        stream_await(base, base->awaited);
    else if (stream->backend)
        stream->backend->time_out(stream->backend_state);
    else
        fail_timed_out(stream);
}

static void close_stream(struct stream *base)
{
    struct ssh_stream *stream = (struct ssh_stream *)base;
    login_disconnect(stream);
    key_search_leave(stream);
    bastion_leave(stream);
    settings_release(&stream->settings);
    trust_release(&stream->trust);
    credentials_release(&stream->credentials);
}

static void destroy_key_agent(void *agent)
{
    key_agent_destroy(agent);
}

static void close_file(void *fd)
{
    descriptor_close(fd);
    free(fd);
}

static void destroy(struct transport *base)
{
    struct ssh_client *client = (struct ssh_client *)base;
    bastions_destroy(client);
    name_table_release(&client->key_agents, destroy_key_agent);
    name_table_release(&client->endpoints, free);
    name_table_release(&client->public_key_files, close_file);
    alarm_destroy(client->key_search.timeout);
    password_release(client);
    keyring_destroy(client->keyring);
    terminal_destroy(client->terminal);
    trust_store_destroy(client->trust_store);
    last_logins_destroy(client->last_logins);
    user_config_destroy(client->config);
    local_user_release(&client->local);
    free((char *)client->options.cluster_key);
    free(client->ssh_program);
    library_stop();
}

struct transport *ssh_transport_create(const struct transport_options *common,
                                       const struct ssh_options *options, struct error *error)
{
    static const struct transport_ops ops = {
        .stream_size = sizeof(struct ssh_stream),
        .open = open_stream,
        .advance = advance,
        .write = notice_backlog,
        .time_out = time_out,
        .close = close_stream,
        .destroy = destroy,
    };
    if (options->asks_password && !terminal_is_available()) {
        error_format(error, "cannot ask for a password without a terminal; put it in a variable, "
                            "and name that in [ssh] password_env (init reads CLUSTER_PASSWORD)");
        return NULL;
    }
    struct trust_store *trust_store =
        trust_store_create(options->known_hosts, options->record_new_keys, error);
    if (!trust_store || library_start(error) < 0) {
        trust_store_destroy(trust_store);
        return NULL;
    }
    struct ssh_client *client = xcalloc(1, sizeof(*client));
    transport_init(&client->base, &ops, common);
    client->options = *options;
    client->options.cluster_key = xstrdup_optional(options->cluster_key);
    client->options.password = xstrdup_optional(options->password);
    client->options.known_hosts = client->options.last_logins = NULL; /* their stores have them */
    local_user_init(&client->local, options->ignore_user_setup);
    client->ssh_program = program_find_on_path("ssh", "");
    client->config = user_config_create(common->loop, client->base.children, &client->local,
                                        client->ssh_program, common->timeout_seconds);
    client->trust_store = trust_store;
    client->last_logins = last_logins_load(options->last_logins, options->record_new_keys);
    client->previous = last_logins_latest(client->last_logins);
    client->terminal = terminal_create(common->loop);
    client->keyring = keyring_create(common->loop, client->base.children, client->terminal);
    client->queries.limit = QUERY_LIMIT;
    return &client->base;
}

static size_t open_file_limit(void)
{
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : SIZE_MAX;
}

static size_t needed(const struct ssh_client *client, size_t openssh_count)
{
    size_t at_once = client->base.starts.limit;
    size_t logins = openssh_count < at_once ? openssh_count : at_once;
    /* One of each ssh's descriptors is counted with its stream. */
    return SPARE + client->base.stream_count + openssh_count * (PER_OPENSSH - 1) +
           logins * PER_OPENSSH_LOGIN;
}

size_t descriptors_lookup_limit(const struct ssh_client *client)
{
    size_t limit = open_file_limit();
    size_t taken = needed(client, client->openssh_count);
    size_t lookups = limit > taken + PER_LOOKUP ? (limit - taken) / PER_LOOKUP : 1;
    return lookups < LOOKUP_LIMIT ? lookups : LOOKUP_LIMIT;
}

int descriptors_check_openssh(const struct ssh_client *client, struct error *error)
{
    size_t limit = open_file_limit();
    if (needed(client, client->openssh_count + 1) <= limit)
        return 0;
    return error_set(error,
                     "the system's ssh takes up to %d open files for each host, and the "
                     "controller's limit of %zu is used up",
                     PER_OPENSSH + PER_OPENSSH_LOGIN, limit);
}
