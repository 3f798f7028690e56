/* What a host's links can carry, inside it and to other hosts. */
#pragma once

#include "model/check.h"

enum link_kind {
    OVER_UNKNOWN,
    OVER_NVLINK,
    OVER_PCIE_SWITCH,
    OVER_PCIE_CPU,    /* through the CPU or its memory, whose limits no file tells */
    OVER_HOST_MEMORY, /* likewise, and with a copy on the way, for want of P2P */
    OVER_RDMA,
    OVER_TCP,
    OVER_NOMINAL, /* a lab's or a virtual machine's, which may not be there to be had */
};

struct link_rate {
    enum link_kind kind;
    double rate;   /* GB/s in one direction; 0: unknown */
    size_t ports;  /* that make up the rate */
    char name[96]; /* "8 × 200 Gb/s" */
};

/* To other hosts, for a job on the first `gpus` GPUs that CUDA_VISIBLE_DEVICES leaves. */
struct link_rate link_rate_between(const struct checked_host *host, enum backend backend,
                                   size_t gpus);

/*
 * The same for the network that the host was built with, whatever state that is in; zeroed where
 * that cannot be told. `hcas` is a value of NCCL_IB_HCA that gives up rails, or NULL.
 */
struct link_rate link_rate_installed(const struct facts *facts, size_t gpus, const char *hcas);

/* From one of those GPUs to the others. */
struct link_rate link_rate_inside(const struct facts *facts, size_t gpus);

/* The same by the GPUs' name alone, where `gpus` of them make a whole NVLink board. */
struct link_rate link_rate_of_board(const char *gpu_name, size_t gpus);

/* How much faster NVSwitches that do part of it make an all-reduce on that many GPUs; or 1. */
double link_nvls_gain(const struct facts *facts, size_t gpus);

/* The interface that would carry a job's data over TCP; NULL for RDMA, or where there is none. */
const char *link_tcp_interface(const struct checked_host *host, enum backend backend);

/* The rate of the interface, which may be NULL, or the lab's. 0 where it is unknown or made up. */
double link_megabits(const struct checked_host *host, const char *interface);

struct rate_text {
    char text[32];
};

/* "200 Mb/s", "25 Gb/s" */
struct rate_text link_rate_text(double megabits);
