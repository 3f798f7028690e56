/* What people need to ssh from host to host: the second key, the hosts' keys and an ssh_config. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "fleet/task.h"
#include "private.h"
#include "transport/ssh.h"

static bool is_plain(const char *text, const char *also_allowed)
{
    for (const char *next = text; *next; next++)
        if (!(*next >= 'a' && *next <= 'z') && !(*next >= 'A' && *next <= 'Z') &&
            !(*next >= '0' && *next <= '9') && !strchr(also_allowed, *next))
            return false;
    return *text;
}

static bool is_neighbour_of(uint32_t address, const struct node *peer)
{
    bool is_near = false;
    for (size_t i = 0; i < peer->facts.address_count; i++) {
        const struct address *own = &peer->facts.addresses[i];
        if (own->value == address)
            return false;
        is_near |= own->bits && (own->value ^ address) >> (32 - own->bits) == 0;
    }
    return is_near;
}

/*
 * sshd is sure to listen where it took our connection, but peers can use that only if it is on a
 * network of theirs: it may be the inside of a forwarded port, or a container's.
 */
static bool peers_reach_ssh_address(const struct operation *operation, const struct node *node)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, node->facts.ssh_address, &parsed) != 1 ||
        text_starts_with(node->facts.ssh_address, "127."))
        return false;
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *peer = fleet_node(operation->fleet, i);
        if (peer != node && node_is_usable(peer))
            return is_neighbour_of(ntohl(parsed.s_addr), peer);
    }
    const char *earlier = state_get(operation->state, node->host->name, KNOWN_SSH_ADDRESS);
    return !earlier || strcmp(earlier, node->facts.ssh_address) == 0;
}

/* Kept in the state, so that a deploy to some hosts does not make them forget the others. */
static void remember_logins(struct operation *operation)
{
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (!node_is_usable(node))
            continue;
        const char *name = node->host->name;
        char *port = xformat("%d", node->facts.ssh_port);
        char *address = xstrdup_optional(peers_reach_ssh_address(operation, node)
                                             ? node->facts.ssh_address
                                             : state_get(operation->state, name, KNOWN_ADDRESS));
        state_set(operation->state, name, KNOWN_SSH_ADDRESS, address);
        state_set(operation->state, name, KNOWN_SSH_PORT, port);
        state_set(operation->state, name, KNOWN_USER,
                  is_plain(node->facts.user, "._-@") ? node->facts.user : NULL);
        state_set(operation->state, name, KNOWN_HOST_KEY,
                  node->host_key && is_plain(node->host_key, " +/=-@.") ? node->host_key : NULL);
        free(address);
        free(port);
    }
}

bool keys_are_held_by(const struct cluster *cluster, const struct host *host)
{
    return cluster->peer_keys == PEER_KEYS_ALL ||
           (cluster->peer_keys == PEER_KEYS_FIRST && host == &cluster->hosts[0]);
}

struct peer_files {
    struct operation *operation;
    struct buffer private_key;
    struct buffer host_blocks;
    struct buffer known_hosts;
    struct buffer sources; /* the addresses that may use the key */
};

static void describe_peers(struct peer_files *files)
{
    const struct cluster *cluster = files->operation->cluster;
    const struct state *state = files->operation->state;
    for (size_t i = 0; i < cluster->host_count; i++) {
        const char *name = cluster->hosts[i].name;
        const char *address = state_get(state, name, KNOWN_ADDRESS);
        const char *ssh_address = state_get(state, name, KNOWN_SSH_ADDRESS);
        const char *port = state_get(state, name, KNOWN_SSH_PORT);
        const char *user = state_get(state, name, KNOWN_USER);
        const char *host_key = state_get(state, name, KNOWN_HOST_KEY);
        if (!address || !ssh_address || !port)
            continue;
        buffer_printf(&files->host_blocks,
                      "Host %s " MPI_HOST_NAME
                      "\n    HostName %s\n    Port %s\n    HostKeyAlias " MPI_HOST_NAME "\n",
                      name, i + 1, ssh_address, port, i + 1);
        if (user)
            buffer_printf(&files->host_blocks, "    User %s\n", user);
        if (host_key)
            buffer_printf(&files->known_hosts, MPI_HOST_NAME " %s\n", i + 1, host_key);
        if (keys_are_held_by(cluster, &cluster->hosts[i]))
            buffer_printf(&files->sources, "%s%s", files->sources.size ? "," : "", address);
        if (keys_are_held_by(cluster, &cluster->hosts[i]) && strcmp(address, ssh_address) != 0)
            buffer_printf(&files->sources, ",%s", ssh_address);
    }
}

char *keys_peer_config_path(const struct node *node)
{
    return xformat("%s/hosts/%s/ssh_config", node->prefix, node->host->name);
}

static void put_config_path(struct buffer *config, const char *keyword, const struct node *node,
                            const char *name)
{
    char *path = xformat("%s/hosts/%s/%s", node->prefix, node->host->name, name);
    buffer_printf(config, "    %s ", keyword);
    ssh_config_quote(config, path, true);
    buffer_append_char(config, '\n');
    free(path);
}

static bool ask_peer_files(struct node *node, struct buffer *arguments, void *context)
{
    const struct peer_files *files = context;
    bool is_holder = keys_are_held_by(files->operation->cluster, node->host);
    struct buffer config = {0};
    if (is_holder) {
        buffer_printf(&config,
                      "%sHost *\n    IdentitiesOnly yes\n    StrictHostKeyChecking yes\n"
                      "    CheckHostIP no\n",
                      buffer_text(&files->host_blocks));
        put_config_path(&config, "IdentityFile", node, "peer_key");
        put_config_path(&config, "UserKnownHostsFile", node, "known_hosts");
    }
    const struct {
        const char *description;
        const char *name;
        const struct buffer *text;
    } placed[] = {
        {"private key for the peers", "peer_key", &files->private_key},
        {"peers' host keys", "known_hosts", &files->known_hosts},
        {"ssh_config for the peers", "ssh_config", &config},
    };
    for (size_t i = 0; i < COUNT_OF(placed); i++) {
        char *path = xformat("hosts/%s/%s", node->host->name, placed[i].name);
        placed_file_put(arguments,
                        &(struct placed_file){placed[i].description, path,
                                              is_holder ? PLACED_FILE : PLACED_NOTHING,
                                              is_holder ? buffer_text(placed[i].text) : ""});
        free(path);
    }
    buffer_release(&config);
    return true;
}

void keys_share_with_peers(struct operation *operation, const char *key_path,
                           const char *public_key)
{
    struct peer_files files = {.operation = operation};
    struct error error;
    if (public_key && file_read(key_path, 65536, &files.private_key, &error) < 0) {
        findings_add(operation->findings, SEVERITY_ERROR, FINDING_SETUP_FAILED, NULL,
                     "remove that file, and deploy again", "%s", error.text);
        return;
    }
    remember_logins(operation);
    describe_peers(&files);
    keys_authorize_peers(operation, public_key, buffer_text(&files.sources));
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PLACE_FILES, "install the peers' key",
                                                      ask_peer_files, .context = &files});
    buffer_release(&files.private_key);
    buffer_release(&files.host_blocks);
    buffer_release(&files.known_hosts);
    buffer_release(&files.sources);
}
