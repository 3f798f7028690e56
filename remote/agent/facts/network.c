/* The network interfaces, and their IPv4 addresses. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/text.h"
#include "sheet.h"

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

int put_network(struct fact_writer *writer, struct error *error)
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
