/* Choosing the network on which hosts talk to each other. */
#pragma once

#include "model/facts.h"

struct network_member {
    const struct facts *facts;
    const char *interface; /* the user's choice, a name or a subnet; or NULL */
};

/* One address for each member. */
struct network_plan {
    const struct address **addresses;
    bool is_one_subnet;
};

/* Whether the member has any address that the user's choice allows. */
bool network_member_has_address(const struct network_member *member);

/* The plans worth trying, best first. */
struct network_plan *network_plans(const struct network_member *members, size_t member_count,
                                   size_t *plan_count);
void network_plans_free(struct network_plan *plans, size_t plan_count);

/* The first IPv4 address of the interface, which may be NULL; or NULL. */
const struct address *interface_address(const struct facts *facts, const char *interface);

/* "10.0.0.0/24" */
NEVER_NULL char *address_subnet(const struct address *address);

/* Whether the address is on the interface of this name, or in this subnet. */
bool address_matches(const struct address *address, const char *choice);

/* False for loopback, and for the bridges and tunnels of containers and VPNs. */
bool address_leads_out(const struct address *address);

/* "sudo ip link set dev eth0 SETTING". A host chooses the name, so it is quoted. */
PRINTF_LIKE(2)
NEVER_NULL char *interface_command(const char *interface, const char *setting_format, ...);

/* "lo, eth0": those that are up and have an IPv4 address. */
NEVER_NULL char *interface_names(const struct facts *facts);
