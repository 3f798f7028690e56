/* The interfaces that settings select, and the MTUs and rates of those in use. */
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "hardware/interfaces.h"
#include "hardware/link_rates.h"
#include "hardware/settings.h"
#include "rules.h"

struct collection {
    const struct check *check;
    struct named_network *networks;
    size_t count;
};

/* Open MPI pairs the hosts' interfaces up, so `lo` beside a real one does no harm. */
static const struct address *mpi_address(const struct facts *facts, const char *setting)
{
    AUTO(string_list) interfaces = mpi_interfaces(facts, setting);
    const struct address *best = NULL;
    for (size_t i = 0; i < interfaces.count; i++) {
        const struct address *address = interface_address(facts, interfaces.items[i]);
        if (!best || (!address_leads_out(best) && address_leads_out(address)))
            best = address;
    }
    return best;
}

/* What Open MPI and NCCL take, since they are told only the interface. */
static const struct address *first_address(const struct checked_host *host)
{
    return interface_address(host->facts, host->interface);
}

static const struct address *chosen_address(const struct checked_host *host)
{
    for (size_t i = 0; i < host->facts->address_count && host->address && host->interface; i++)
        if (strcmp(host->facts->addresses[i].text, host->address) == 0 &&
            strcmp(host->facts->addresses[i].interface, host->interface) == 0)
            return &host->facts->addresses[i];
    return first_address(host);
}

/* Whether the network is a part of `known`, or with NULL of the one that was chosen. */
static bool is_within(const struct check *check, const struct named_network *network,
                      const struct named_network *known)
{
    for (size_t i = 0; i < check->host_count; i++) {
        const struct address *other =
            known ? known->addresses[i] : chosen_address(&check->hosts[i]);
        if (network->addresses[i] && network->addresses[i] != other)
            return false;
    }
    return true;
}

static void keep_if_new(struct collection *collection, struct named_network network)
{
    bool repeats = is_within(collection->check, &network, NULL);
    for (size_t i = 0; i < collection->count && !repeats; i++) {
        repeats = is_within(collection->check, &network, &collection->networks[i]);
        collection->networks[i].is_vital |= repeats && network.is_vital;
    }
    if (!repeats) {
        *APPEND(collection->networks, collection->count) = network;
        return;
    }
    free(network.user);
    free(network.addresses);
}

static void collect_mpi(struct collection *collection, const char *parameter)
{
    const struct check *check = collection->check;
    struct named_network network = {NULL, xcalloc(check->host_count, sizeof(*network.addresses)),
                                    true};
    bool is_set = false;
    FOR_EACH_HOST (host, check) {
        const char *setting = mca_setting(host, parameter);
        is_set |= setting != NULL;
        network.addresses[host->index] =
            setting ? mpi_address(host->facts, setting) : first_address(host->checked);
    }
    network.user = xstrdup(is_set ? parameter : "[cluster] interface");
    keep_if_new(collection, network);
}

static void collect_nccl(struct collection *collection, const struct run *run)
{
    const struct check *check = collection->check;
    struct named_network network = {run ? xformat("NCCL_SOCKET_IFNAME of run %s", run->name)
                                        : xstrdup("NCCL_SOCKET_IFNAME"),
                                    xcalloc(check->host_count, sizeof(*network.addresses)), false};
    FOR_EACH_HOST (host, check) {
        if (run && !run_uses_host(run, host->name))
            continue;
        AUTO_FREE char *setting = rank_value(host, run, "NCCL_SOCKET_IFNAME");
        network.addresses[host->index] = nccl_heeds_interfaces(setting)
                                             ? nccl_address(host->facts, setting)
                                             : first_address(host->checked);
        network.is_vital |= run && host_joins_others(host, run);
    }
    keep_if_new(collection, network);
}

struct named_network *named_networks(const struct check *check, size_t *count)
{
    struct collection collection = {.check = check};
    collect_mpi(&collection, "btl_tcp_if_include");
    collect_mpi(&collection, "oob_tcp_if_include");
    collect_nccl(&collection, NULL);
    for (size_t i = 0; i < check->cluster->run_count; i++)
        if (!check->cluster->runs[i].each_host)
            collect_nccl(&collection, &check->cluster->runs[i]);
    *count = collection.count;
    return collection.networks;
}

void named_networks_free(struct named_network *networks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(networks[i].user);
        free(networks[i].addresses);
    }
    free(networks);
}

static void check_extra_interfaces(const struct host_check *host,
                                   const struct rank_setting *setting,
                                   const struct string_list *taken, const char *fix)
{
    for (size_t i = 1; i < taken->count && host->check->host_count > 1; i++) {
        const struct address *address = interface_address(host->facts, taken->items[i]);
        if (address && !address_leads_out(address))
            host_report(
                host, SEVERITY_WARNING, FINDING_NETWORK_BLOCKED, fix,
                "NCCL_SOCKET_IFNAME=%s%s also selects %s, which is not a link between the hosts",
                setting->value, setting->origin, address->interface);
    }
}

static void check_nccl_interface(const struct host_check *host, const struct rank_setting *setting)
{
    AUTO(string_list) taken = nccl_interfaces(host->facts, setting->value);
    AUTO_FREE char *present = interface_names(host->facts);
    AUTO_FREE char *fix =
        host->interface ? xformat("leave it out, or write NCCL_SOCKET_IFNAME==%s", host->interface)
                        : xstrdup("leave it out");
    if (!taken.count)
        host_report(host, error_if(setting_reaches_nccl(host, setting)), FINDING_INTERFACE_MISSING,
                    fix,
                    "NCCL_SOCKET_IFNAME=%s%s matches no interface that is up and has an address "
                    "(it has: %s)",
                    setting->value, setting->origin, present);
    check_extra_interfaces(host, setting, &taken, fix);
}

static void check_mpi_interface(const struct host_check *host, const char *parameter)
{
    const char *setting = mca_setting(host, parameter);
    if (!setting || !*setting)
        return;
    AUTO(string_list) taken = mpi_interfaces(host->facts, setting);
    AUTO_FREE char *present = interface_names(host->facts);
    if (!taken.count)
        host_report(host, error_if(host->check->cluster->host_count > 1), FINDING_INTERFACE_MISSING,
                    "leave it out: each host's interface is then found by connecting",
                    "Open MPI's %s %s matches no interface that is up and has an address (it "
                    "has: %s)",
                    parameter, setting, present);
}

/* `interfaces` has one for each host, or NULL. */
static void check_mtus(const struct check *check, const char *const *interfaces)
{
    AUTO_FREE const char **mtus = xcalloc(check->host_count, sizeof(*mtus));
    AUTO(host_groups) groups = {0};
    for (size_t i = 0; i < check->host_count; i++) {
        if (!interfaces[i] || strcmp(interfaces[i], "lo") == 0)
            continue;
        mtus[i] = fact_text(check->hosts[i].facts, "net/%s/mtu", interfaces[i]);
        host_groups_add(&groups, mtus[i], check->hosts[i].name);
        if (!mtus[i])
            findings_add(check->findings, SEVERITY_UNKNOWN, FINDING_MTU_MISMATCH,
                         check->hosts[i].name, "", "the MTU of %s cannot be read", interfaces[i]);
    }
    /* Ethernet's own works on any switch. */
    const char *usual = host_groups_usual_or(&groups, "1500");
    for (size_t i = 0; usual && i < check->host_count; i++) {
        if (!mtus[i] || strcmp(mtus[i], usual) == 0)
            continue;
        size_t others = host_groups_count(&groups, usual);
        AUTO_FREE char *fix = interface_command(interfaces[i], "mtu %.0f", strtod(usual, NULL));
        findings_add(check->findings, SEVERITY_WARNING, FINDING_MTU_MISMATCH, check->hosts[i].name,
                     fix, "the MTU of %s is %s, and %s on %zu other host%s", interfaces[i], mtus[i],
                     usual, others, plural(others));
    }
}

static void check_all_mtus(const struct check *check)
{
    AUTO_FREE const char **interfaces = xcalloc(check->host_count, sizeof(*interfaces));
    for (size_t i = 0; i < check->host_count; i++)
        interfaces[i] = check->hosts[i].interface;
    check_mtus(check, interfaces);
    size_t count;
    struct named_network *networks = named_networks(check, &count);
    for (size_t network = 0; network < count; network++) {
        const struct address **addresses = networks[network].addresses;
        for (size_t i = 0; i < check->host_count; i++)
            interfaces[i] = addresses[i] ? addresses[i]->interface : NULL;
        check_mtus(check, interfaces);
    }
    named_networks_free(networks, count);
}

/* A guest's rate is made up, or is that of its host's card and not of its own share. */
static double tcp_megabits(const struct checked_host *host, enum backend backend)
{
    if (fact_number(host->facts, "system/virtual") == 1 && !host->host->lab_rate)
        return 0;
    return link_megabits(host, link_tcp_interface(host, backend));
}

void check_tcp_rates(const struct check *check, enum backend backend)
{
    AUTO(host_groups) groups = {0};
    FOR_EACH_HOST (host, check) {
        double megabits = tcp_megabits(host->checked, backend);
        host_groups_adopt(&groups, megabits > 0 ? xformat("%.17g", megabits) : NULL, host->name);
    }
    double usual = host_groups_usual_number(&groups);
    FOR_EACH_HOST (host, check) {
        const char *interface = link_tcp_interface(host->checked, backend);
        double megabits = tcp_megabits(host->checked, backend);
        if (megabits > 0 && megabits < usual && !host_has_finding(host, FINDING_LINK_SLOW))
            host_report(host, SEVERITY_WARNING, FINDING_LINK_SLOW,
                        host->config->lab_rate
                            ? "raise its `rate`, or leave it out with --exclude"
                            : "look at its cable and switch port, or leave it out with --exclude",
                        "%s runs at %s, and its peers at %s; a job goes at the slowest link's pace",
                        interface, link_rate_text(megabits).text, link_rate_text(usual).text);
    }
}

static void check_named_interfaces(const struct host_check *host)
{
    static const char *const parameters[] = {"btl_tcp_if_include", "oob_tcp_if_include",
                                             "prte_if_include"};
    AUTO(rank_settings) settings = rank_settings_of(host);
    for (size_t i = 0; i < settings.count; i++)
        if (strcmp(settings.items[i].name, "NCCL_SOCKET_IFNAME") == 0 &&
            nccl_heeds_interfaces(settings.items[i].value))
            check_nccl_interface(host, &settings.items[i]);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        check_mpi_interface(host, parameters[i]);
}

void check_interfaces(const struct check *check)
{
    FOR_EACH_HOST (host, check)
        check_named_interfaces(host);
    check_all_mtus(check);
    check_tcp_rates(check, BACKEND_NCCL);
}
