/* Made-up facts of hosts gpu01, gpu02, ... */
#pragma once

#include "../unit.h"
#include "checks/checks.h"
#include "hardware/rdma.h"

enum {
    EVERY_HOST = -1,
    MAX_HOSTS = 16,
};

extern struct made_up_fleet {
    struct cluster *cluster;
    struct facts facts[MAX_HOSTS];
    struct checked_host checked[MAX_HOSTS];
    struct findings findings;
    struct check check;
} fleet;

/* Healthy hosts on eth0, with NCCL 2.27, peermem and libibverbs, but as yet no adapter. */
void fleet_start(size_t hosts, int gpus);

/* Describes the hosts again, with these sections after [cluster]. */
void fleet_describe(const char *sections);
int fleet_end(void **state);

PRINTF_LIKE(3) void set(int host, const char *value, const char *path_format, ...);

/* Port 1 of mlx5_NUMBER, active. With RoCE it has an interface, and IPv4 GIDs at 2 and 3. */
void add_port(int host, int number, enum link_layer layer, int gigabits);
void add_ports(int count, enum link_layer layer, int gigabits);

/* Puts GPU N and mlx5_N behind a switch of their own, with links of this many GT/s. */
void add_pci(int count, const char *speed);
void add_nvlink(const char *architecture, const char *rate);

void discover(void);

/* Discovers, and applies the RDMA and drift rules afresh. */
void check_fleet(void);

/* There is a finding with this text, in its message or fix, on exactly these hosts. */
void assert_found(const char *id, enum severity severity, const char *hosts, const char *text);
void assert_finding_count(size_t count);

#define FLEET_TEST(function) cmocka_unit_test_teardown(function, fleet_end)

int run_discovery_tests(void);
int run_expectation_tests(void);
int run_overview_tests(void);
int run_rules_tests(void);
