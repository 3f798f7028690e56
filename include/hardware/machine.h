/* Whose machine a host is, and the network that its cloud builds it with. */
#pragma once

#include "model/facts.h"

/* A rented container, whose root can change nothing of the host, and sees none of its processes. */
bool machine_is_container(const struct facts *facts);
bool machine_is_azure(const struct facts *facts);

enum cloud_fabric {
    CLOUD_NONE,
    CLOUD_EFA,
    CLOUD_TCPX, /* Google's GPUDirect-TCPX and TCPXO, over NICs that are no RDMA devices */
};

/* The devices are chosen at launch, so the bus does not tell how many there should be. */
struct cloud_network {
    enum cloud_fabric fabric;
    size_t present;
    size_t wanted;   /* or, for a type that we do not know, the fewest that any has */
    double gigabits; /* of each; 0 for such a type */
};

struct cloud_network cloud_network_of(const struct facts *facts);
