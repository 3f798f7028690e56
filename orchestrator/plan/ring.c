#include "ring.h"

#include <string.h>

#include "hardware/interfaces.h"
#include "model/members.h"

static const struct address *address_of(const struct facts *facts, const struct rdma_port *port)
{
    return port->layer == LINK_ROCE ? interface_address(facts, port->netdev) : NULL;
}

/* The array of the hosts that have a port in this one's subnet, or NULL. */
static json_t *ends_of(json_t *subnets, const struct facts *facts, const struct rdma_port *port)
{
    const struct address *address = address_of(facts, port);
    AUTO_FREE char *subnet = address ? address_subnet(address) : NULL;
    return subnet ? member_ensure(subnets, subnet, json_array) : NULL;
}

static bool has_two_neighbours(json_t *subnets, const struct facts *facts,
                               const struct rdma_ports *ports, json_int_t host)
{
    json_int_t first = host;
    bool has_second = false;
    for (size_t i = 0; i < ports->count; i++) {
        const json_t *ends = ends_of(subnets, facts, &ports->items[i]);
        if (json_array_size(ends) > 2)
            return false;
        for (size_t end = 0; end < json_array_size(ends); end++) {
            json_int_t other = json_integer_value(json_array_get(ends, end));
            has_second |= other != host && first != host && other != first;
            first = first == host ? other : first;
        }
    }
    return has_second;
}

bool hosts_form_a_ring(const struct facts *const *hosts, const struct rdma_ports *ports,
                       size_t count)
{
    json_auto_t *subnets = json_object();
    for (size_t host = 0; host < count; host++)
        for (size_t i = 0; i < ports[host].count; i++)
            json_array_append_new(ends_of(subnets, hosts[host], &ports[host].items[i]),
                                  json_integer((json_int_t)host));
    bool is_ring = count > 2;
    for (size_t host = 0; host < count && is_ring; host++)
        is_ring = has_two_neighbours(subnets, hosts[host], &ports[host], (json_int_t)host);
    return is_ring;
}

static void add_setting(const struct facts *facts, const char *name, const char *value,
                        struct buffer *settings)
{
    if (!fact_text(facts, "env/%s", name))
        buffer_printf(settings, "%s%s=%s", settings->size ? " " : "", name, value);
}

char *ring_settings(const struct facts *facts, const struct rdma_ports *ports)
{
    struct buffer settings = {0};
    add_setting(facts, SUBNET_ROUTING, "1", &settings);
    add_setting(facts, "NCCL_IB_MERGE_NICS", "0", &settings);
    add_setting(facts, "NCCL_NET_PLUGIN", "none", &settings);
    const struct address *address = ports->count ? address_of(facts, ports->items) : NULL;
    if (address && address->bits != NCCLS_PREFIX_LENGTH) {
        AUTO_FREE char *bits = xformat("%u", address->bits);
        add_setting(facts, SUBNET_PREFIX, bits, &settings);
    }
    return settings.data;
}

char *ring_prefix_length(const char *settings)
{
    const char *setting = settings ? strstr(settings, SUBNET_PREFIX "=") : NULL;
    const char *value = setting ? setting + strlen(SUBNET_PREFIX "=") : NULL;
    return value ? xstrndup(value, strcspn(value, " ")) : NULL;
}
