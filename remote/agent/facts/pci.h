/* The PCI bus, as sysfs shows it. */
#pragma once

#include "sheet.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

struct pci_devices {
    struct string_list gpus; /* addresses, in the order of the bus */
    size_t nvswitches;
};

/* Writes each GPU and NIC, and the bridges above them. */
struct pci_devices put_pci(struct fact_writer *writer);

/* Writes a bridge's ACS from its configuration space, unless too little of that was read. */
void put_acs(struct fact_writer *writer, const char *bridge, const struct buffer *config);
