/*
 * The PCI bus and its GPUs, as sysfs shows them. Nothing here enters the driver, which may be
 * wedged: even /proc/driver/nvidia/gpus/ADDRESS/information takes its locks. nccl-probe adds the
 * rest.
 */
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "common/files.h"
#include "common/text.h"
#include "facts.h"

enum {
    PLAIN_CONFIG_SIZE = 256,
    EXPRESS_CONFIG_SIZE = 4096,
    SUDO_TIMEOUT_SECONDS = 20,
};

struct pci_devices {
    struct string_list gpus; /* addresses, in the order of the bus */
    size_t nvswitches;
};

#define NVIDIA "0x10de"

static unsigned word_at(const struct buffer *config, size_t offset)
{
    const unsigned char *bytes = (const unsigned char *)config->data + offset;
    return bytes[0] | (unsigned)bytes[1] << 8;
}

/* The offset of ACS's control word, or 0. A broken device's list may loop. */
static size_t find_acs_control(const struct buffer *config)
{
    size_t offset = PLAIN_CONFIG_SIZE;
    for (int left = EXPRESS_CONFIG_SIZE / 8; left > 0; left--) {
        if (offset < PLAIN_CONFIG_SIZE || offset + PCI_ACS_CTRL + 2 > config->size)
            break;
        if (word_at(config, offset) == PCI_EXT_CAP_ID_ACS)
            return offset + PCI_ACS_CTRL;
        offset = word_at(config, offset + 2) >> 4 & 0xffc;
    }
    return 0;
}

/* Writes a bridge's ACS from its configuration space, unless too little of that was read. */
static void put_acs(struct fact_writer *writer, const char *bridge, const struct buffer *config)
{
    /* Without CAP_SYS_ADMIN the kernel gives 64 bytes, and no error. */
    if (config->size != PLAIN_CONFIG_SIZE && config->size != EXPRESS_CONFIG_SIZE)
        return;
    size_t offset = find_acs_control(config);
    AUTO_FREE char *control = xformat("0x%04x", offset ? word_at(config, offset) : 0);
    fact_put(writer, control, "pci/%s/acs", bridge);
    if (offset)
        fact_put_number(writer, offset, "pci/%s/acs_offset", bridge);
}

static void read_acs(struct fact_writer *writer, const char *bridge)
{
    AUTO_FREE char *path = xformat(PCI_DEVICES "/%s/config", bridge);
    AUTO(buffer) config = {0};
    struct error ignored;
    if (file_read(path, EXPRESS_CONFIG_SIZE, &config, &ignored) == 0)
        put_acs(writer, bridge, &config);
}

/* "16.0 GT/s PCIe" is 16.0. "Unknown", a width of 0 or 255, and node -1 are left out. */
static void put_figure(struct fact_writer *writer, const char *address, const char *file,
                       const char *name)
{
    AUTO_FREE char *line = first_line(PCI_DEVICES "/%s/%s", address, file);
    line[strspn(line, "0123456789.")] = '\0';
    bool is_no_width =
        text_ends_with(name, "width") && (strcmp(line, "0") == 0 || strtol(line, NULL, 10) > 32);
    if (*line && !is_no_width)
        fact_put(writer, line, "pci/%s/%s", address, name);
}

static void put_device(struct fact_writer *writer, const struct string_list *path, const char *kind)
{
    const char *address = path->items[path->count - 1];
    AUTO_FREE char *text = string_list_join(path, " ");
    fact_put(writer, kind, "pci/%s/kind", address);
    fact_put(writer, text, "pci/%s/path", address);
    put_figure(writer, address, "numa_node", "numa");
    put_figure(writer, address, "current_link_width", "width");
    put_figure(writer, address, "max_link_width", "max_width");
    put_figure(writer, address, "current_link_speed", "speed");
    put_figure(writer, address, "max_link_speed", "max_speed");
}

/* An older kernel shows the group but not its type, which is then unknown. */
static void put_binding(struct fact_writer *writer, const char *address)
{
    AUTO_FREE char *group = xformat(PCI_DEVICES "/%s/iommu_group", address);
    if (access(group, F_OK) < 0 && errno == ENOENT)
        fact_put(writer, "off", "pci/%s/iommu", address);
    else
        fact_put_file(writer, group, "type", "pci/%s/iommu", address);
    AUTO_FREE char *driver = link_name(PCI_DEVICES "/%s/driver", address);
    fact_put(writer, driver, "pci/%s/driver", address);
}

/* Its model; and for an SR-IOV function, the one whose wire it shares. */
static void put_model(struct fact_writer *writer, const char *address)
{
    AUTO_FREE char *folder = xformat(PCI_DEVICES "/%s", address);
    AUTO_FREE char *parent = link_name("%s/physfn", folder);
    fact_put_file(writer, folder, "device", "pci/%s/device", address);
    if (*parent)
        fact_put(writer, parent, "pci/%s/parent", address);
}

/* From the nearest root complex down to the device. Hyper-V and VMD put others above that. */
static struct string_list path_of(const char *address)
{
    AUTO(string_list) folders = {0};
    struct string_list path = {0};
    AUTO_FREE char *link = xformat(PCI_DEVICES "/%s", address);
    AUTO_FREE char *real = realpath(link, NULL);
    text_split(real ? real : "", "/", &folders);
    for (size_t i = 0; i + 1 < folders.count; i++) {
        const char *name = folders.items[i];
        bool is_root = text_starts_with(name, "pci") && isxdigit((unsigned char)name[3]);
        if (is_root)
            string_list_release(&path);
        if (is_root || path.count)
            string_list_add(&path, name);
    }
    string_list_add(&path, address);
    return path;
}

static void put_endpoint(struct fact_writer *writer, const char *address, const char *kind,
                         struct string_list *bridges)
{
    AUTO(string_list) path = path_of(address);
    AUTO(string_list) so_far = {0};
    for (size_t i = 0; i < path.count; i++) {
        string_list_add(&so_far, path.items[i]);
        if (i > 0 && i + 1 < path.count && !string_list_contains(bridges, path.items[i])) {
            string_list_add(bridges, path.items[i]);
            put_device(writer, &so_far, "bridge");
        }
    }
    put_device(writer, &path, kind);
    put_binding(writer, address);
    put_model(writer, address);
}

static bool is_nvidias(const char *address)
{
    AUTO_FREE char *vendor = first_line(PCI_DEVICES "/%s/vendor", address);
    return strcmp(vendor, NVIDIA) == 0;
}

/* Writes each GPU and NIC, and the bridges above them. */
static struct pci_devices put_pci(struct fact_writer *writer)
{
    struct pci_devices found = {0};
    AUTO(string_list) devices = names_in(PCI_DEVICES);
    AUTO(string_list) bridges = {0};
    for (size_t i = 0; i < devices.count; i++) {
        const char *address = devices.items[i];
        AUTO_FREE char *class = first_line(PCI_DEVICES "/%s/class", address);
        bool is_display = text_starts_with(class, "0x0300") || text_starts_with(class, "0x0302");
        if (is_display && is_nvidias(address)) {
            string_list_add(&found.gpus, address);
            put_endpoint(writer, address, "gpu", &bridges);
        } else if (text_starts_with(class, "0x02") || text_starts_with(class, "0x0c06")) {
            put_endpoint(writer, address, "nic", &bridges);
        } else if (text_starts_with(class, "0x0680")) {
            found.nvswitches += is_nvidias(address);
        }
    }
    for (size_t i = 0; i < bridges.count && found.gpus.count; i++)
        read_acs(writer, bridges.items[i]);
    return found;
}

/* The open and the closed module word the line differently; the version is its dotted number. */
static void put_driver(struct fact_writer *writer)
{
    AUTO_FREE char *line = first_line("/proc/driver/nvidia/version");
    AUTO(string_list) words = {0};
    text_split(line, " ", &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strchr(word, '.') && !word[strspn(word, "0123456789.")]) {
            fact_put(writer, word, "driver/version");
            fact_put(writer, strstr(line, "Open Kernel Module") ? "1" : "0", "driver/open");
            break;
        }
    }
}

/* hidepid and a PID namespace hide root's daemons, and with them the kernel's threads. */
static void put_daemons(struct fact_writer *writer)
{
    if (writer->call->site->is_container)
        return;
    AUTO(string_list) processes = names_in("/proc");
    bool has_fabric_manager = false;
    bool has_imex = false;
    bool sees_all = false;
    for (size_t i = 0; i < processes.count; i++) {
        if (!isdigit((unsigned char)*processes.items[i]))
            continue;
        /* The kernel keeps 15 characters of a name. */
        AUTO_FREE char *command = first_line("/proc/%s/comm", processes.items[i]);
        has_fabric_manager |= strcmp(command, "nv-fabricmanage") == 0;
        has_imex |= strcmp(command, "nvidia-imex") == 0;
        sees_all |= strcmp(command, "kthreadd") == 0;
    }
    if (has_fabric_manager || sees_all)
        fact_put_number(writer, has_fabric_manager, "fabric_manager/running");
    if (has_imex || sees_all)
        fact_put_number(writer, has_imex, "imex/running");
}

/* A cgroup, as of a Slurm job, leaves the other GPUs' files there and refuses them with EPERM. */
static size_t gpu_device_files(void)
{
    glob_t found = {0};
    size_t count = 0;
    glob("/dev/nvidia[0-9]*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += access(found.gl_pathv[i], R_OK | W_OK) == 0 || errno != EPERM;
    globfree(&found);
    return count;
}

void put_gpus(struct fact_writer *writer)
{
    struct pci_devices found = put_pci(writer);
    fact_put_number(writer, found.gpus.count, "gpus_on_bus");
    fact_put_number(writer, gpu_device_files(), "gpu_device_files");
    put_driver(writer);
    for (size_t i = 0; i < found.gpus.count; i++)
        fact_put(writer, found.gpus.items[i], "gpu/%zu/pci", i);
    if (found.gpus.count) {
        fact_put_number(writer, found.nvswitches, "nvswitch/count");
        put_daemons(writer);
    }
    put_machine(writer, found.gpus.count);
    string_list_release(&found.gpus);
}

/* Through sudo, for check --fix: only root sees that part of a bridge. */
int task_read_acs(struct task_call *call, UNUSED struct error *error)
{
    struct string_list variables = variables_of_process();
    struct fact_writer writer = {call, &variables};
    struct string_list bridges = {0};
    wire_get_list(&call->arguments, &bridges);
    for (size_t i = 0; i < bridges.count; i++) {
        AUTO(string_list) words = {0};
        struct watched child;
        text_split("sudo -n cat", " ", &words);
        string_list_addf(&words, PCI_DEVICES "/%s/config", bridges.items[i]);
        watched_start(&child, -1, &words, &variables, STDOUT_FILENO);
        watched_await(&child, 1, SUDO_TIMEOUT_SECONDS);
        /* One refusal is enough for the host's log. */
        if (child.is_stuck || child.wait_status)
            break;
        put_acs(&writer, bridges.items[i], &child.output);
    }
    return 0;
}
