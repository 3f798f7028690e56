/* RDMA devices, as sysfs-class-infiniband describes them, and the software that reaches them. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/files.h"
#include "common/text.h"
#include "facts.h"

/* ofed_info is a script that holds its answer. Without it, the kernel's own drivers are in use. */
static void put_ofed(struct fact_writer *writer)
{
    static const char *const labels[] = {"MLNX_OFED_LINUX-", "OFED-internal-", "OFED-"};
    AUTO_FREE char *script = file_start("/usr/bin/ofed_info", 1 << 20);
    AUTO_FREE char *version = NULL;
    for (size_t i = 0; i < COUNT_OF(labels) && !version; i++) {
        const char *start = strstr(script, labels[i]);
        size_t size = start ? strspn(start + strlen(labels[i]), "0123456789.-") : 0;
        version = size ? xstrndup(start + strlen(labels[i]), size) : NULL;
    }
    /* A container sees the host's modules, and not its script. */
    if (!version && access("/sys/module/mlx_compat", F_OK) == 0)
        version = first_line("/sys/module/mlx5_core/version");
    if (!version || *version)
        fact_put(writer, version ? version : "inbox", "ofed/version");
}

static void put_peermem(struct fact_writer *writer)
{
    static const char *const folders[] = {"/sys/kernel/mm/memory_peers/nv_mem",
                                          "/sys/kernel/mm/memory_peers/nv_mem_nc",
                                          "/sys/module/nvidia_peermem"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = xformat("%s/version", folders[i]);
        fact_put_number(writer, access(path, F_OK) == 0, "peermem/%s", path_name(folders[i]));
    }
}

/* RDMA from a DMA-BUF came with Linux 5.12. Anyone may read the names of an older one's symbols. */
static void put_dmabuf_backport(struct fact_writer *writer)
{
    struct utsname system;
    if (uname(&system) < 0 || strverscmp(system.release, "5.12") >= 0)
        return;
    AUTO_FREE char *symbols = file_start("/proc/kallsyms", 64 << 20);
    if (*symbols)
        fact_put_number(writer, strstr(symbols, " ib_umem_dmabuf_get") != NULL,
                        "verbs/backported_dmabuf");
}

/* CAP_IPC_LOCK lifts the memlock limit. Root in a container usually lacks it. */
static void put_lock_capability(struct fact_writer *writer)
{
    static const char label[] = "\nCapEff:";
    AUTO_FREE char *status = file_start("/proc/self/status", 1 << 16);
    const char *line = strstr(status, label);
    if (line)
        fact_put_number(writer, strtoull(line + strlen(label), NULL, 16) >> CAP_IPC_LOCK & 1,
                        "verbs/may_lock");
}

static void put_verbs(struct fact_writer *writer)
{
    put_verbs_library(writer);
    put_ofed(writer);
    put_peermem(writer);
    put_dmabuf_backport(writer);
    put_lock_capability(writer);
}

#define DEVICES "/sys/class/infiniband"

enum {
    MAX_GIDS = 256,
    MAX_GIDS_SHOWN = 32,
    PARTITION_BITS = 0x7fff,
};

/* Writes "ACTIVE" for a file that reads "4: ACTIVE". Returns whether it is that word. */
static bool put_word(struct fact_writer *writer, const char *folder, const char *file,
                     const char *key)
{
    AUTO_FREE char *line = first_line("%s/%s", folder, file);
    const char *word = strstr(line, ": ") ? strstr(line, ": ") + 2 : line;
    bool is_active = strcmp(word, "ACTIVE") == 0;
    if (*word)
        fact_put(writer, word, "%s/%s", key, file);
    return is_active;
}

/* Returns false for an unused entry. IPv4 addresses come out as "::ffff:10.0.0.1". */
static bool put_gid(struct fact_writer *writer, const char *folder, int index, const char *key)
{
    AUTO_FREE char *line = first_line("%s/gids/%d", folder, index);
    struct in6_addr gid;
    char address[INET6_ADDRSTRLEN] = "::";
    if (inet_pton(AF_INET6, line, &gid) == 1)
        inet_ntop(AF_INET6, &gid, address, sizeof(address));
    if (strcmp(address, "::") == 0 || strcmp(address, "fe80::") == 0)
        return false;
    AUTO_FREE char *type = xformat("gid_attrs/types/%d", index);
    AUTO_FREE char *netdev = xformat("gid_attrs/ndevs/%d", index);
    fact_put(writer, address, "%s/gid/%d/address", key, index);
    fact_put_file(writer, folder, type, "%s/gid/%d/type", key, index);
    fact_put_file(writer, folder, netdev, "%s/gid/%d/netdev", key, index);
    return true;
}

static void put_gids(struct fact_writer *writer, const char *folder, const char *key)
{
    AUTO_FREE char *layer = first_line("%s/link_layer", folder);
    /* A container's entries may lie anywhere in a RoCE table. InfiniBand needs only the first. */
    int count = strcmp(layer, "Ethernet") == 0 ? MAX_GIDS : 1;
    for (int index = 0, written = 0; index < count && written < MAX_GIDS_SHOWN; index++)
        written += put_gid(writer, folder, index, key);
}

/* Where the port's table has the user's key. Every entry read costs a call to the firmware. */
static void put_partitions(struct fact_writer *writer, const char *folder, const char *key)
{
    AUTO_FREE char *sought =
        nccl_setting(writer->variables, writer->call->site->home, "NCCL_IB_PKEY_VALUE");
    long wanted = sought ? strtol(sought, NULL, 0) : -1;
    for (unsigned index = 0; wanted >= 0; index++) {
        AUTO_FREE char *line = first_line("%s/pkeys/%u", folder, index);
        unsigned long partition = strtoul(line, NULL, 16) & PARTITION_BITS;
        if (!*line)
            return;
        if (partition == ((unsigned long)wanted & PARTITION_BITS)) {
            fact_put_number(writer, index, "%s/partition/%lx", key, partition);
            return;
        }
    }
}

static void put_netdev(struct fact_writer *writer, const char *device, const char *port,
                       const char *key)
{
    AUTO_FREE char *name = first_line("%s/ports/%s/gid_attrs/ndevs/0", device, port);
    AUTO(string_list) own = names_in("%s/device/net", device);
    if (*name || own.count == 1)
        fact_put(writer, *name ? name : own.items[0], "%s/netdev", key);
}

static void put_port(struct fact_writer *writer, const char *device, const char *port)
{
    static const char *const counters[] = {"counters/symbol_error", "counters/link_downed",
                                           "counters/port_rcv_errors"};
    AUTO_FREE char *folder = xformat("%s/ports/%s", device, port);
    AUTO_FREE char *key = xformat("rdma/%s/port/%s", path_name(device), port);
    bool is_active = put_word(writer, folder, "state", key);
    put_word(writer, folder, "phys_state", key);
    fact_put_file(writer, folder, "link_layer", "%s/link_layer", key);
    fact_put_file(writer, folder, "rate", "%s/rate", key);
    put_netdev(writer, device, port, key);
    if (is_active) {
        put_gids(writer, folder, key);
        put_partitions(writer, folder, key);
    }
    for (size_t i = 0; is_active && i < COUNT_OF(counters); i++)
        fact_put_file(writer, folder, counters[i], "%s/%s", key, counters[i]);
}

static void put_link(struct fact_writer *writer, const char *device, const char *link,
                     const char *fact)
{
    AUTO_FREE char *name = link_name("%s/%s", device, link);
    if (*name)
        fact_put(writer, name, "rdma/%s/%s", path_name(device), fact);
}

static void put_device(struct fact_writer *writer, const char *name)
{
    AUTO_FREE char *device = xformat(DEVICES "/%s", name);
    put_link(writer, device, "device", "pci");
    put_link(writer, device, "device/driver", "driver");
    fact_put_file(writer, device, "fw_ver", "rdma/%s/firmware", name);
    fact_put_file(writer, device, "hca_type", "rdma/%s/model", name);
    fact_put_file(writer, device, "board_id", "rdma/%s/board", name);
    fact_put(writer, "0", "rdma/%s/openable", name);
    AUTO(string_list) ports = names_in("%s/ports", device);
    for (size_t i = 0; i < ports.count; i++)
        put_port(writer, device, ports.items[i]);
}

/* Replaces the "0" of each device that has a file through which libibverbs can reach it. */
static void put_device_files(struct fact_writer *writer, const struct string_list *devices)
{
    AUTO(string_list) files = names_in("/sys/class/infiniband_verbs");
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *device = first_line("/sys/class/infiniband_verbs/%s/ibdev", files.items[i]);
        AUTO_FREE char *path = xformat("/dev/infiniband/%s", files.items[i]);
        if (string_list_contains(devices, device)) {
            int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
            fact_put(writer, fd < 0 ? strerror(errno) : "", "rdma/%s/open_error", device);
            fact_put_number(writer, fd >= 0, "rdma/%s/openable", device);
            if (fd >= 0)
                close(fd);
        }
    }
}

/* InfiniBand adapters on the bus, for a host whose kernel lists no device. */
static void put_idle_adapters(struct fact_writer *writer)
{
    AUTO(string_list) names = names_in(PCI_DEVICES);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *class = first_line(PCI_DEVICES "/%s/class", names.items[i]);
        count += text_starts_with(class, "0x0207") || text_starts_with(class, "0x0c06");
    }
    if (count)
        fact_put_number(writer, count, "verbs/idle_adapters");
}

void put_rdma(struct fact_writer *writer)
{
    AUTO(string_list) devices = names_in(DEVICES);
    for (size_t i = 0; i < devices.count; i++)
        put_device(writer, devices.items[i]);
    if (devices.count) {
        put_device_files(writer, &devices);
        put_verbs(writer);
    } else {
        put_idle_adapters(writer);
    }
}
