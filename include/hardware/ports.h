/* What discovery and the rules share about ports. */
#pragma once

#include "hardware/rdma.h"

typedef bool port_test_f(const struct facts *facts, const struct rdma_port *port);

struct rdma_ports ports_where(const struct facts *facts, port_test_f *test);
void ports_sort(struct rdma_ports *ports);

/* Those of `ports` that a value of NCCL_IB_HCA, which may be NULL, takes. */
struct rdma_ports ports_listed(const struct rdma_ports *ports, const char *list);

/* Keeps those that are nearest to the GPU of one of the first `ranks` ranks; with 0, all. */
void ports_keep_serving(const struct facts *facts, struct rdma_ports *ports, size_t ranks);

double ports_gigabits(const struct rdma_ports *ports);
bool ports_contain(const struct rdma_ports *ports, const struct rdma_port *port);

/* "=mlx5_0:1,mlx5_1:1": the value of NCCL_IB_HCA that takes exactly these. */
NEVER_NULL char *ports_list(const struct rdma_ports *ports);

/* Whether a value of NCCL_IB_HCA, which may be NULL, takes the port. */
bool port_is_listed(const struct rdma_port *port, const char *list);

struct port_name {
    char text[80];
};

/* "mlx5_0:1" */
struct port_name port_name(const struct rdma_port *port);

enum rdma_obstacle {
    RDMA_CLEAR,
    RDMA_NO_LIBRARY,
    RDMA_NO_PROVIDER,
    RDMA_NO_DEVICE_FILE,
    RDMA_NO_PLUGIN,
};

/* What keeps NCCL from an active port. */
enum rdma_obstacle port_obstacle(const struct facts *facts, const struct rdma_port *port);

/* Whether it is cabled, and waits for a subnet manager. */
bool port_awaits_manager(const struct facts *facts, const struct rdma_port *port);

/* Only a RoCE port can lack one. */
bool port_has_address(const struct facts *facts, const struct rdma_port *port);

/* 0 for one that is down, and higher the less it lacks. */
int port_fitness(const struct facts *facts, const struct rdma_port *port);

bool port_has_interface(const struct facts *facts, const struct rdma_port *port,
                        const char *interface);

/* Whether we logged in through it. */
bool port_has_login(const struct facts *facts, const struct rdma_port *port);
