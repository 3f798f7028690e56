#include <stdlib.h>

#include "common/files.h"
#include "libssh2/connection.h"
#include "route/bastion.h"
#include "client.h"

enum {
    QUERY_LIMIT = 16,
    HANDSHAKE_LIMIT = 64
};

struct ssh_client *ssh_client_create(struct uv_loop_s *loop,
                                     const struct ssh_client_options *options, struct error *error)
{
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
    client->loop = loop;
    client->options = *options;
    client->options.cluster_key = xstrdup_optional(options->cluster_key);
    client->options.password = xstrdup_optional(options->password);
    client->options.known_hosts = NULL; /* the trust store has it */
    local_user_init(&client->local, options->ignore_user_setup);
    client->ssh_program = program_find_on_path("ssh", "");
    client->children = children_create(loop);
    client->config = user_config_create(loop, client->children, &client->local, client->ssh_program,
                                        options->timeout_seconds);
    client->trust_store = trust_store;
    client->terminal = terminal_create(loop, options->before_prompt);
    client->keyring = keyring_create(loop, client->children, client->terminal);
    client->queries.limit = QUERY_LIMIT;
    client->handshakes.limit = HANDSHAKE_LIMIT;
    return client;
}

static void destroy_key_agent(void *agent)
{
    key_agent_destroy(agent);
}

void ssh_client_destroy(struct ssh_client *client)
{
    if (!client)
        return;
    bastions_destroy(client);
    allocation_release(&client->allocation);
    name_table_release(&client->key_agents, destroy_key_agent);
    name_table_release(&client->endpoints, free);
    password_release(client);
    keyring_destroy(client->keyring);
    terminal_destroy(client->terminal);
    trust_store_destroy(client->trust_store);
    user_config_destroy(client->config);
    children_destroy(client->children);
    local_user_release(&client->local);
    free((char *)client->options.cluster_key);
    free(client->ssh_program);
    free(client);
    library_stop();
}
