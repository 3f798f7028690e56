/* Hosts whose RoCE ports are cabled to each other with no switch, as three DGX Sparks are. */
#pragma once

#include "hardware/rdma.h"

#define SUBNET_PREFIX "NCCL_IB_SUBNET_PREFIX_LEN"
#define FACT_CHOSEN_PREFIX "chosen/" SUBNET_PREFIX

enum {
    NCCLS_PREFIX_LENGTH = 24
};

/* `ports` has each host's. A cable is a subnet of two hosts, and each host has two neighbours. */
bool hosts_form_a_ring(const struct facts *const *hosts, const struct rdma_ports *ports,
                       size_t count);

/* "NAME=value NAME=value": what NCCL needs there, less what the user has set. May be NULL. */
char *ring_settings(const struct facts *facts, const struct rdma_ports *ports);

/* The value of SUBNET_PREFIX in such settings, or NULL. */
char *ring_prefix_length(const char *settings);
