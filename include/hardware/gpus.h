/* A host's GPUs, from its facts. They are numbered as nvidia-smi numbers them. */
#pragma once

#include "model/facts.h"

int gpu_count(const struct facts *facts);

/* "GPU 3 (0000:5d:00.0)" */
struct gpu_label {
    char text[48];
};
struct gpu_label gpu_label(const struct facts *facts, int gpu);

/* Whether cuInit has succeeded there. */
bool cuda_has_started(const struct facts *facts);

/* The number of the GPU at this PCI address, which may be NULL; or -1. */
int gpu_at(const struct facts *facts, const char *address);

/* CUDA's number for it under this CUDA_VISIBLE_DEVICES, which may be NULL; or -1. */
int gpu_place(const struct facts *facts, const char *setting, int gpu);

/* Whether CUDA_VISIBLE_DEVICES leaves it to the ranks. */
bool gpu_is_visible(const struct facts *facts, int gpu);
int gpu_visible_count(const struct facts *facts);

/* The GPU that a host's Nth rank takes. Where that cannot be told, N. */
int gpu_of_rank(const struct facts *facts, size_t rank);

/* Whether a process computes on it, or holds a good part of memory that is its own. */
bool gpu_is_busy(const struct facts *facts, int gpu);

/* The addresses of those that are busy. The caller releases these lists. */
struct string_list gpus_in_others_use(const struct facts *facts);

/* The addresses of all, also of those that the driver has lost or that a scheduler hides. */
struct string_list gpus_on_the_bus(const struct facts *facts);

/* How many others NVLink joins it to. */
int gpu_nvlink_peers(const struct facts *facts, int gpu);
bool gpus_have_nvswitch(const struct facts *facts);

/* A card for a PCIe slot, on which NVLink is an optional bridge. */
bool gpu_is_card(const struct facts *facts, int gpu);

bool gpu_is_geforce(const struct facts *facts);

/*
 * Whether it is joined to a Grace CPU, as in GH200, GB200 and DGX Spark. Its PCIe link then carries
 * no data and tells nothing, and the system may hold its memory.
 */
bool gpu_is_coherent(const struct facts *facts, int gpu);

/* DGX Spark and its kin. */
bool gpu_is_gb10(const struct facts *facts);

/* Whether NCCL sends traffic over PCIe from a GPU to another, or to an RDMA NIC. */
bool gpus_use_pcie_peers(const struct facts *facts);

/* The switch ports whose ACS sends that traffic up to the CPU. A virtual machine has none. */
struct string_list bridges_redirecting(const struct facts *facts);

/* Those whose ACS could not be read. */
struct string_list bridges_unread(const struct facts *facts);
