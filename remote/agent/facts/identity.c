/* What tells a vendor which machine this is. Only local files are read, and no metadata service. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>
#include <strings.h>

#include "../support/files.h"
#include "common/text.h"
#include "facts.h"

#define DMI "/sys/class/dmi/id/"
#define NET "/sys/class/net"
#define RDMA "/sys/class/infiniband"

enum {
    MAX_DEVICES = 128
};

/* Of a key's files, the first that has a value counts. Only root can read the serials and UUID. */
static const struct source {
    const char *key;
    const char *paths[2];
} sources[] = {
    {"serial", {DMI "product_serial"}},
    {"board_serial", {DMI "board_serial"}},
    {"chassis_serial", {DMI "chassis_serial"}},
    {"uuid", {DMI "product_uuid"}},
    {"asset_tag", {DMI "board_asset_tag", DMI "chassis_asset_tag"}},
    {"cloud", {"/run/cloud-init/cloud-id"}},
    {"instance_id", {"/run/cloud-init/.instance-id", "/var/lib/cloud/data/instance-id"}},
};

/* What firmware and cloud-init write where they know nothing. */
static bool is_placeholder(const char *value)
{
    static const char *const placeholders[] = {"Default string",
                                               "To be filled by O.E.M.",
                                               "Not Specified",
                                               "Not Applicable",
                                               "No Asset Tag",
                                               "System Serial Number",
                                               "0123456789",
                                               "None",
                                               "N/A",
                                               "Unknown",
                                               "nocloud",
                                               "iid-datasource-none"};
    for (size_t i = 0; i < COUNT_OF(placeholders); i++)
        if (strcasecmp(value, placeholders[i]) == 0)
            return true;
    return !value[strspn(value, "0:-.")];
}

static bool put_value(struct fact_writer *writer, const char *path, const char *key)
{
    AUTO_FREE char *line = first_line("%s", path);
    const char *value = text_trim(line);
    if (is_placeholder(value))
        return false;
    fact_put(writer, value, "identity/%s", key);
    return true;
}

static void put_devices(struct fact_writer *writer, const char *folder, const char *file,
                        const char *kind)
{
    AUTO(string_list) names = names_in("%s", folder);
    for (size_t i = 0; i < names.count && i < MAX_DEVICES; i++) {
        AUTO_FREE char *path = xformat("%s/%s/%s", folder, names.items[i], file);
        AUTO_FREE char *key = xformat("%s/%s", kind, names.items[i]);
        put_value(writer, path, key);
    }
}

static void put_ipv6_addresses(struct fact_writer *writer)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) < 0)
        return;
    size_t count = 0;
    for (const struct ifaddrs *item = list; item && count < MAX_DEVICES; item = item->ifa_next) {
        if (!item->ifa_addr || item->ifa_addr->sa_family != AF_INET6)
            continue;
        const struct in6_addr *address =
            &((const struct sockaddr_in6 *)(const void *)item->ifa_addr)->sin6_addr;
        char text[INET6_ADDRSTRLEN];
        if (!IN6_IS_ADDR_LINKLOCAL(address) && inet_ntop(AF_INET6, address, text, sizeof(text)))
            fact_put(writer, text, "identity/ipv6/%s/%zu", item->ifa_name, count++);
    }
    freeifaddrs(list);
}

void put_identity(struct fact_writer *writer)
{
    /* EC2 has the instance's id here, also in an image without cloud-init. */
    AUTO_FREE char *tag = first_line(DMI "board_asset_tag");
    if (text_starts_with(tag, "i-"))
        fact_put(writer, tag, "identity/instance_id");
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++)
        if (!put_value(writer, source->paths[0], source->key) && source->paths[1])
            put_value(writer, source->paths[1], source->key);
    put_devices(writer, NET, "address", "mac");
    put_devices(writer, RDMA, "node_guid", "guid");
    put_ipv6_addresses(writer);
}
