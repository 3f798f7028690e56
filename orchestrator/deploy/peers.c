/* What people need to ssh from host to host: the second key, the hosts' keys and an ssh_config. */
#include <arpa/inet.h>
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
    for (size_t i = 0; i < peer->facts->address_count; i++) {
        const struct address *own = &peer->facts->addresses[i];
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
    if (inet_pton(AF_INET, node->facts->ssh_address, &parsed) != 1 ||
        text_starts_with(node->facts->ssh_address, "127."))
        return false;
    FOR_EACH_USABLE (peer, operation->fleet)
        if (peer != node)
            return is_neighbour_of(ntohl(parsed.s_addr), peer);
    const char *earlier = state_host(operation->state, node->host->name).ssh_address;
    return !earlier || strcmp(earlier, node->facts->ssh_address) == 0;
}

/* Kept in the state, so that a deploy to some hosts does not make them forget the others. */
static void remember_logins(struct operation *operation)
{
    FOR_EACH_USABLE (node, operation->fleet) {
        struct host_record record = state_host(operation->state, node->host->name);
        record.ssh_address = peers_reach_ssh_address(operation, node) ? node->facts->ssh_address
                                                                      : node->plan->address;
        record.ssh_port = node->facts->ssh_port;
        record.user = is_plain(node->facts->user, "._-@") ? node->facts->user : NULL;
        record.host_key =
            node->host_key && is_plain(node->host_key, " +/=-@.") ? node->host_key : NULL;
        state_put_host(operation->state, node->host->name, &record);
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
    AUTO_FREE const char **chosen = xcalloc(cluster->host_count, sizeof(*chosen));
    FOR_EACH_USABLE (node, files->operation->fleet)
        chosen[node->host - cluster->hosts] = node->plan->address;
    for (size_t i = 0; i < cluster->host_count; i++) {
        const char *name = cluster->hosts[i].name;
        struct host_record login = state_host(state, name);
        AUTO(host_plan) deployed = state_plan(state, name);
        const char *address = chosen[i] ? chosen[i] : deployed.address;
        if (!address || !login.ssh_address || !login.ssh_port)
            continue;
        buffer_printf(&files->host_blocks,
                      "Host %s " MPI_HOST_NAME
                      "\n    HostName %s\n    Port %d\n    HostKeyAlias " MPI_HOST_NAME "\n",
                      name, i + 1, login.ssh_address, login.ssh_port, i + 1);
        if (login.user)
            buffer_printf(&files->host_blocks, "    User %s\n", login.user);
        if (login.host_key)
            buffer_printf(&files->known_hosts, MPI_HOST_NAME " %s\n", i + 1, login.host_key);
        if (!keys_are_held_by(cluster, &cluster->hosts[i]))
            continue;
        buffer_printf(&files->sources, "%s%s", files->sources.size ? "," : "", address);
        if (strcmp(address, login.ssh_address) != 0)
            buffer_printf(&files->sources, ",%s", login.ssh_address);
    }
}

static void put_config_path(struct buffer *config, const char *keyword, const struct node *node,
                            const char *name)
{
    AUTO_FREE char *path = xformat("%s/hosts/%s/%s", node->prefix, node->host->name, name);
    buffer_printf(config, "    %s ", keyword);
    ssh_config_quote(config, path, true);
    buffer_append_char(config, '\n');
}

static bool ask_peer_files(struct node *node, struct buffer *arguments, void *context)
{
    const struct peer_files *files = context;
    bool is_holder = keys_are_held_by(files->operation->cluster, node->host);
    AUTO(buffer) config = {0};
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
        AUTO_FREE char *path = xformat("hosts/%s/%s", node->host->name, placed[i].name);
        placed_file_put(arguments,
                        &(struct placed_file){placed[i].description, path,
                                              is_holder ? PLACED_FILE : PLACED_NOTHING,
                                              is_holder ? buffer_text(placed[i].text) : ""});
    }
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
