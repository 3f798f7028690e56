#include "hardware/interfaces.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/text.h"

static const char *const virtual_names[] = {
    "docker", "virbr", "br-", "veth",   "cni",    "flannel",   "cali",
    "cilium", "lxc",   "lxd", "podman", "kube",   "nodelocal", "tailscale",
    "tun",    "wg",    "usb", "idrac",  "tmfifo",
};

static uint32_t mask_of(unsigned bits)
{
    return bits ? ~(uint32_t)0 << (32 - bits) : 0;
}

bool in_subnet(uint32_t value, uint32_t subnet, unsigned bits)
{
    return ((value ^ subnet) & mask_of(bits)) == 0;
}

char *address_subnet(const struct address *address)
{
    uint32_t subnet = address->value & mask_of(address->bits);
    return xformat("%u.%u.%u.%u/%u", subnet >> 24, subnet >> 16 & 255, subnet >> 8 & 255,
                   subnet & 255, address->bits);
}

bool address_matches(const struct address *address, const char *choice)
{
    const char *slash = strchr(choice, '/');
    if (!slash)
        return strcmp(choice, address->interface) == 0;
    AUTO_FREE char *base = xstrndup(choice, (size_t)(slash - choice));
    struct in_addr subnet;
    uint64_t bits;
    return inet_pton(AF_INET, base, &subnet) == 1 && text_to_number(slash + 1, 32, &bits) &&
           in_subnet(address->value, ntohl(subnet.s_addr), (unsigned)bits);
}

enum standing standing_of(const struct address *address)
{
    if (in_subnet(address->value, INADDR_LOOPBACK, 8))
        return STANDING_LOOPBACK;
    for (size_t i = 0; i < COUNT_OF(virtual_names); i++)
        if (text_starts_with(address->interface, virtual_names[i]))
            return STANDING_VIRTUAL;
    return in_subnet(address->value, 0xa9fe0000, 16) ? STANDING_VIRTUAL : STANDING_REAL;
}

bool address_leads_out(const struct address *address)
{
    return standing_of(address) == STANDING_REAL;
}

char *interface_command(const char *interface, const char *setting_format, ...)
{
    va_list args;
    va_start(args, setting_format);
    AUTO_FREE char *setting = xvformat(setting_format, args);
    va_end(args);
    struct buffer command = {0};
    buffer_append_text(&command, "sudo ip link set dev ");
    shell_quote(&command, interface);
    buffer_printf(&command, " %s", setting);
    return buffer_take(&command);
}

const struct address *interface_address(const struct facts *facts, const char *interface)
{
    for (size_t i = 0; i < facts->address_count && interface; i++)
        if (strcmp(facts->addresses[i].interface, interface) == 0)
            return &facts->addresses[i];
    return NULL;
}

char *interface_names(const struct facts *facts)
{
    AUTO(string_list) present = {0};
    for (size_t i = 0; i < facts->address_count; i++)
        if (!string_list_contains(&present, facts->addresses[i].interface))
            string_list_add(&present, facts->addresses[i].interface);
    return string_list_join(&present, ", ");
}
