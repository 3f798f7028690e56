#include "server.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/child.h"
#include "base/memory_file.h"
#include "hardware/interfaces.h"

/* The address that the host's sshd saw us come from, if that is on the cluster's network. */
static bool address_seen_by(const struct node *node, struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET};
    if (!node->plan->subnet || inet_pton(AF_INET, node->facts->ssh_client, &address->sin_addr) != 1)
        return false;
    return address_matches(&(struct address){.value = ntohl(address->sin_addr.s_addr)},
                           node->plan->subnet);
}

/* Behind a jump host or NAT the address is not ours, and binding fails. */
static void start(struct file_server *server, const struct node *node, struct sockaddr_in address,
                  const struct source *source, const unsigned char *key)
{
    socklen_t size = sizeof(address);
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return;
    AUTO(buffer) input = {0};
    buffer_append(&input, key, SYNC_KEY_SIZE);
    manifest_encode(&source->manifest, false, &input);
    AUTO_CLOSE int input_file = memory_file_create(input.data, input.size);
    server->process =
        fleet_start_local_agent(node->fleet, "serve-files", source->folder, input_file, listener);
    server->peer = (struct sync_peer){node->facts->ssh_client, ntohs(address.sin_port)};
}

bool file_server_offer(struct file_server *server, const struct node *node,
                       const struct source *source, const unsigned char *key)
{
    struct sockaddr_in address;
    if (!address_seen_by(node, &address))
        return false;
    if (!server->was_tried)
        start(server, node, address, source, key);
    server->was_tried = true;
    return server->process && strcmp(server->peer.address, node->facts->ssh_client) == 0;
}

void file_server_stop(struct file_server *server)
{
    if (server->process)
        child_destroy(TAKE(server->process));
}
