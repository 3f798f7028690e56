/* A host's PCI tree, from its facts. An address is "0000:17:00.0", and may be NULL. */
#pragma once

#include "model/facts.h"

/* Nearest first. */
enum pci_distance {
    PCI_PIX,  /* within one PCIe switch */
    PCI_PXB,  /* across several, but not through the CPU */
    PCI_PHB,  /* through one root complex */
    PCI_NODE, /* between root complexes of one NUMA node */
    PCI_SYS,  /* between NUMA nodes */
    PCI_UNKNOWN,
};

enum pci_distance pci_distance(const struct facts *facts, const char *one, const char *other);

/* As `nvidia-smi topo -m` has it, or "?". */
const char *pci_distance_name(enum pci_distance distance);

/*
 * The GB/s of payload that the device's own link is built to carry one way (12 for Gen3 x16), or
 * NAN. A link that idles or has come up narrow carries less.
 */
double pci_bandwidth(const struct facts *facts, const char *address);

/* That is what NCCL plans with; a NIC's large packets get a little more through. */
double pci_payload(const struct facts *facts, const char *address);

/* What a link of this many GT/s and lanes carries. */
double pci_link_bandwidth(double speed, double width);

/* "width" or "speed": the most that both ends of the link above the device can do, or NAN. */
double pci_link_limit(const struct facts *facts, const char *address, const char *quantity);

/* The root complex, the bridges, then the device itself; or empty. The caller releases it. */
struct string_list pci_path(const struct facts *facts, const char *address);

/* How many items two paths have in common at their start. */
size_t pci_paths_share(const struct string_list *one, const struct string_list *other);
