/* A host's network interfaces and their IPv4 addresses. */
#pragma once

#include "model/facts.h"

/* Higher is likelier to be the network that the user pays for. */
enum standing {
    STANDING_LOOPBACK,
    STANDING_VIRTUAL,
    STANDING_REAL,
};

enum standing standing_of(const struct address *address);
bool in_subnet(uint32_t value, uint32_t subnet, unsigned bits);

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
