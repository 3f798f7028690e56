#include "hardware/settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "hardware/interfaces.h"

bool run_uses_host(const struct run *run, const char *host)
{
    return !run->hosts.count || string_list_contains(&run->hosts, host);
}

const char *nccl_conf_name(const char *path)
{
    return text_ends_with(path, "/.nccl.conf") ? "~/.nccl.conf" : path;
}

const char *setting_origin(const struct facts *facts, const char *name)
{
    const char *origin = fact_text(facts, "env_from/%s", name);
    return origin && strcmp(origin, "environment") != 0 ? nccl_conf_name(origin) : NULL;
}

long long nccl_number(const struct facts *facts, const char *name, long long otherwise)
{
    const char *text = fact_text_or(facts, "", "env/%s", name);
    return *text ? strtoll(text, NULL, 0) : otherwise;
}

bool nccl_is_at_least(const struct facts *facts, int major, int minor, int patch)
{
    const char *text = fact_text(facts, "nccl/version");
    const int wanted[] = {major, minor, patch};
    for (size_t i = 0; text && i < COUNT_OF(wanted); i++) {
        char *end;
        long part = strtol(text, &end, 10);
        if (part != wanted[i])
            return part > wanted[i];
        text = end + (*end == '.');
    }
    return text;
}

/* An entry is NAME[:PORT[:...]]. */
static bool entry_takes(const char *entry, bool is_exact, const char *name, int port)
{
    size_t size = strcspn(entry, ":");
    const char *number = entry + size + (entry[size] == ':');
    return size && strncmp(entry, name, size) == 0 && (!is_exact || !name[size]) &&
           (port == ANY_PORT || !*number || *number == ':' || strtol(number, NULL, 10) == port);
}

bool nccl_list_takes(const char *list, const char *name, int port)
{
    if (!list)
        return true;
    bool excludes = *list == '^';
    bool is_exact = list[excludes] == '=';
    AUTO(string_list) entries = {0};
    text_split(list + excludes + is_exact, ",", &entries);
    bool is_listed = entries.count == 0;
    for (size_t i = 0; i < entries.count; i++)
        is_listed |= entry_takes(entries.items[i], is_exact, name, port);
    return is_listed != excludes;
}

bool nccl_heeds_interfaces(const char *setting)
{
    return setting && strlen(setting) > 1;
}

struct string_list nccl_interfaces(const struct facts *facts, const char *setting)
{
    struct string_list taken = {0};
    bool takes_ipv4 = !fact_is(facts, "AF_INET6", "env/NCCL_SOCKET_FAMILY");
    bool takes_ipv6 = !fact_is(facts, "AF_INET", "env/NCCL_SOCKET_FAMILY");
    for (size_t i = 0; i < facts->address_count && takes_ipv4; i++) {
        const char *name = facts->addresses[i].interface;
        if (nccl_list_takes(setting, name, ANY_PORT) && !string_list_contains(&taken, name))
            string_list_add(&taken, name);
    }
    AUTO(string_list) names = fact_names(facts, "net");
    for (size_t i = 0; i < names.count && takes_ipv6; i++) {
        const char *name = names.items[i];
        if (fact_text(facts, "net/%s/ipv6", name) && fact_number(facts, "net/%s/up", name) == 1 &&
            strcmp(name, "lo") != 0 && nccl_list_takes(setting, name, ANY_PORT) &&
            !string_list_contains(&taken, name))
            string_list_add(&taken, name);
    }
    return taken;
}

const struct address *nccl_address(const struct facts *facts, const char *setting)
{
    AUTO(string_list) names = nccl_interfaces(facts, setting);
    return names.count ? interface_address(facts, names.items[0]) : NULL;
}

struct string_list mpi_interfaces(const struct facts *facts, const char *setting)
{
    struct string_list taken = {0};
    AUTO(string_list) entries = {0};
    text_split(setting, ",", &entries);
    for (size_t entry = 0; entry < entries.count; entry++) {
        for (size_t i = 0; i < facts->address_count; i++) {
            const struct address *address = &facts->addresses[i];
            if (address_matches(address, entries.items[entry]) &&
                !string_list_contains(&taken, address->interface))
                string_list_add(&taken, address->interface);
        }
    }
    return taken;
}
