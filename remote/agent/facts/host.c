/* The host's facts in all, and those of its system and its network interfaces. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/prefix.h"
#include "common/files.h"
#include "common/text.h"
#include "facts.h"

/* The value of the last NAME=VALUE line of a small file, without quotes; or NULL. */
static char *setting_in(const char *path, const char *name)
{
    AUTO_FREE char *text = file_start(path, 65536);
    AUTO(string_list) lines = {0};
    text_split(text, "\n", &lines);
    char *value = NULL;
    for (size_t i = lines.count; i-- > 0 && !value;) {
        const char *found = variables_get(&(struct string_list){&lines.items[i], 1}, name);
        if (found)
            value = xstrndup(found + (*found == '"'), strcspn(found + (*found == '"'), "\""));
    }
    return value;
}

static bool firmware_names_a_guest(void)
{
    static const char *const products[] = {
        "QEMU", "KVM", "VMware", "Virtual Machine", "Google Compute Engine", "OpenStack"};
    AUTO_FREE char *vendor = first_line("/sys/class/dmi/id/sys_vendor");
    AUTO_FREE char *product = first_line("/sys/class/dmi/id/product_name");
    bool found = strcmp(vendor, "Amazon EC2") == 0 && !strstr(product, ".metal");
    for (size_t i = 0; i < COUNT_OF(products); i++)
        found |= strstr(vendor, products[i]) || strstr(product, products[i]);
    return found;
}

/* Only x86 has the processor's flag. */
static bool is_virtual(void)
{
    AUTO_FREE char *first_processor = file_start("/proc/cpuinfo", 8192);
    return strstr(first_processor, "\nflags") ? strstr(first_processor, " hypervisor") != NULL
                                              : firmware_names_a_guest();
}

static void put_limit(struct fact_writer *writer, const char *name, rlim_t limit)
{
    if (limit == RLIM_INFINITY)
        fact_put(writer, "unlimited", "limits/%s", name);
    else
        fact_put_number(writer, limit, "limits/%s", name);
}

static void put_limits(struct fact_writer *writer)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        put_limit(writer, "memlock", limit.rlim_cur);
    if (getrlimit(RLIMIT_STACK, &limit) == 0)
        put_limit(writer, "stack", limit.rlim_cur);
    /* The hard one: a launch raises the soft limit to it. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        put_limit(writer, "files", limit.rlim_max);
}

static void put_space(struct fact_writer *writer)
{
    struct statvfs space;
    if (statvfs("/dev/shm", &space) == 0 && space.f_blocks) {
        fact_put_number(writer, (uint64_t)space.f_blocks * space.f_frsize, "shm/size");
        fact_put_number(writer, (uint64_t)space.f_bavail * space.f_frsize, "shm/free");
    }
    fact_put_number(writer, access("/dev/shm", W_OK) == 0, "shm/writable");
    free(prefix_filesystem(writer->call->site->prefix, &space));
    if (space.f_blocks)
        fact_put_number(writer,
                        (uint64_t)(geteuid() ? space.f_bavail : space.f_bfree) * space.f_frsize,
                        "disk/free");
}

/* Each writes one topic. */
static void put_system(struct fact_writer *writer)
{
    AUTO_FREE char *name = setting_in("/etc/os-release", "PRETTY_NAME");
    if (name)
        fact_put(writer, name, "system/os");
    AUTO_FREE char *remove_ipc = setting_in("/etc/systemd/logind.conf", "RemoveIPC");
    if (remove_ipc)
        fact_put(writer, remove_ipc, "system/remove_ipc");
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    if (processors > 0)
        fact_put_number(writer, (uint64_t)processors, "system/cpus");
    fact_put_number(writer, is_virtual(), "system/virtual");
    fact_put_number(writer, geteuid() == 0, "system/root");
    put_limits(writer);
    put_space(writer);
}

enum {
    MAX_INTERFACES = 512
};

/* The last part of the device's path that is a PCI address: virtio puts its own below that. */
static char *pci_address_in(const char *device)
{
    AUTO(string_list) parts = {0};
    char *address = NULL;
    text_split(device, "/", &parts);
    for (size_t i = parts.count; i-- > 0 && !address;) {
        const char *part = parts.items[i];
        size_t size = strlen(part);
        if (size >= 12 && strspn(part, "0123456789abcdef:.") == size && part[size - 2] == '.')
            address = xstrdup(part);
    }
    return address;
}

static bool ask_kernel(int fd, const char *name, unsigned long question, struct ifreq *request)
{
    snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", name);
    return ioctl(fd, question, request) == 0;
}

static const char *virtual_kind(int fd, const char *name)
{
    static const char *const drivers[][2] = {
        {"bridge", "bridge"}, {"bonding", "bond"}, {"802.1Q", "vlan"}, {"veth", "veth"}};
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    ask_kernel(fd, name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (char *)&info});
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (text_starts_with(info.driver, drivers[i][0]))
            return drivers[i][1];
    return "other";
}

static void put_hardware(struct fact_writer *writer, int fd, const char *name, bool is_loopback)
{
    AUTO_FREE char *folder = xformat("/sys/class/net/%s", name);
    AUTO_FREE char *device_link = xformat("%s/device", folder);
    AUTO_FREE char *device = realpath(device_link, NULL);
    AUTO_FREE char *pci = device ? pci_address_in(device) : NULL;
    AUTO_FREE char *speed = first_line("%s/speed", folder);
    uint64_t megabits;
    fact_put(writer,
             is_loopback ? "loopback"
             : device    ? "physical"
                         : virtual_kind(fd, name),
             "net/%s/kind", name);
    if (pci)
        fact_put(writer, pci, "net/%s/pci", name);
    if (text_to_number(speed, INT32_MAX, &megabits) && megabits)
        fact_put_number(writer, megabits, "net/%s/megabits", name);
}

static void put_counters(struct fact_writer *writer, const char *name)
{
    static const char *const counters[] = {"rx_errors", "tx_errors", "rx_crc_errors",
                                           "rx_missed_errors"};
    AUTO_FREE char *folder = xformat("/sys/class/net/%s/statistics", name);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        fact_put_file(writer, folder, counters[i], "net/%s/counters/%s", name, counters[i]);
}

static bool is_up(const struct ifaddrs *item)
{
    return (item->ifa_flags & IFF_UP) && (item->ifa_flags & IFF_RUNNING);
}

static void put_interface(struct fact_writer *writer, int fd, const struct ifaddrs *item)
{
    const char *name = item->ifa_name;
    struct ifreq request = {0};
    if (ask_kernel(fd, name, SIOCGIFMTU, &request))
        fact_put_number(writer, (unsigned)request.ifr_mtu, "net/%s/mtu", name);
    fact_put_number(writer, is_up(item), "net/%s/up", name);
    if (is_up(item) && !(item->ifa_flags & IFF_LOOPBACK))
        put_counters(writer, name);
    put_hardware(writer, fd, name, item->ifa_flags & IFF_LOOPBACK);
}

static struct in_addr ipv4_of(const struct sockaddr *address)
{
    return ((const struct sockaddr_in *)(const void *)address)->sin_addr;
}

/* "INTERFACE ADDRESS/BITS" */
static void put_address(struct fact_writer *writer, const struct ifaddrs *item)
{
    AUTO_FREE char *line = xformat("%s %s/%d", item->ifa_name, inet_ntoa(ipv4_of(item->ifa_addr)),
                                   __builtin_popcount(ipv4_of(item->ifa_netmask).s_addr));
    fact_put(writer, line, "address");
}

static int put_network(struct fact_writer *writer, struct error *error)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) < 0)
        return error_errno(error, "cannot list the network interfaces");
    AUTO(string_list) written = {0};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (const struct ifaddrs *item = list; item; item = item->ifa_next) {
        int family = item->ifa_addr ? item->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET && item->ifa_netmask && is_up(item))
            put_address(writer, item);
        if (family == AF_INET && !is_up(item))
            fact_put(writer, "1", "net/%s/idle_ipv4", item->ifa_name);
        if (family == AF_INET6)
            fact_put(writer, "1", "net/%s/ipv6", item->ifa_name);
        if (written.count < MAX_INTERFACES && !string_list_contains(&written, item->ifa_name)) {
            string_list_add(&written, item->ifa_name);
            put_interface(writer, fd, item);
        }
    }
    close(fd);
    freeifaddrs(list);
    return 0;
}

static void put_variable(struct fact_writer *writer, const char *name, const char *value)
{
    if (value)
        fact_put(writer, value, "%s", name);
}

int task_facts(struct task_call *call, struct error *error)
{
    AUTO(environment) environment = message_get_environment(&call->arguments);
    AUTO(string_list) variables = login_variables(&environment);
    struct fact_writer writer = {call, &variables};
    struct utsname system;
    if (uname(&system) < 0)
        return error_errno(error, "cannot read the host's name");
    fact_put(&writer, system.nodename, "hostname");
    fact_put(&writer, system.release, "system/kernel");
    if (put_network(&writer, error) < 0)
        return -1;
    put_variable(&writer, "USER", getenv("USER"));
    put_variable(&writer, "SSH_CONNECTION", getenv("SSH_CONNECTION"));
    put_variable(&writer, "CUDA_VISIBLE_DEVICES",
                 variables_get(&variables, "CUDA_VISIBLE_DEVICES"));
    put_nccl_settings(&writer);
    put_system(&writer);
    put_identity(&writer);
    put_gpus(&writer);
    put_rdma(&writer);
    return 0;
}
