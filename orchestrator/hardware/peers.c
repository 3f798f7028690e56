#include "hardware/peers.h"

#include <math.h>
#include <stdlib.h>

struct peers peers_make(struct rdma_ports *ports, size_t host_count)
{
    struct peers peers = {.ports = ports, .host_count = host_count};
    for (size_t i = 0; i < host_count; i++) {
        peers.with_ports += ports[i].count > 0;
        peers.most_gigabits = fmax(peers.most_gigabits, ports_gigabits(&ports[i]));
        for (size_t j = 0; j < ports[i].count; j++)
            host_groups_add(&peers.names, port_name(&ports[i].items[j]).text, "");
    }
    return peers;
}

bool peers_miss(const struct peers *peers, size_t host, const struct rdma_port *port)
{
    return ports_gigabits(&peers->ports[host]) < peers->most_gigabits &&
           !ports_contain(&peers->ports[host], port) &&
           2 * host_groups_count(&peers->names, port_name(port).text) >= peers->with_ports;
}

void peers_release(struct peers *peers)
{
    for (size_t i = 0; i < peers->host_count; i++)
        free(peers->ports[i].items);
    free(peers->ports);
    host_groups_release(&peers->names);
}
