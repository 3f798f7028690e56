/* Interfaces that a setting names, and the MTUs and rates of those in use. */
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "hardware/interfaces.h"
#include "hardware/link_rates.h"
#include "hardware/settings.h"
#include "model/host_groups.h"
#include "rules.h"

static void judge_extra_interfaces(const struct subject *subject,
                                   const struct rank_setting *setting,
                                   const struct string_list *taken, const char *fix)
{
    for (size_t i = 1; i < taken->count && subject->check->host_count > 1; i++) {
        const struct address *address = interface_address(subject->facts, taken->items[i]);
        if (address && !address_leads_out(address))
            subject_report(
                subject, SEVERITY_WARNING, FINDING_NETWORK_BLOCKED, fix,
                "NCCL_SOCKET_IFNAME=%s%s also selects %s, which is not a link between the hosts",
                setting->value, setting->origin, address->interface);
    }
}

static void judge_nccl_interface(const struct subject *subject, const struct rank_setting *setting)
{
    AUTO(string_list) taken = nccl_interfaces(subject->facts, setting->value);
    AUTO_FREE char *present = interface_names(subject->facts);
    AUTO_FREE char *fix =
        subject->host->interface ? xformat("leave it out, or write NCCL_SOCKET_IFNAME==%s",
                                           subject->host->interface)
                                 : xstrdup("leave it out");
    if (!taken.count)
        subject_report(subject, error_if(setting_reaches_nccl(subject, setting)),
                       FINDING_INTERFACE_MISSING, fix,
                       "NCCL_SOCKET_IFNAME=%s%s matches no interface that is up and has an address "
                       "(it has: %s)",
                       setting->value, setting->origin, present);
    judge_extra_interfaces(subject, setting, &taken, fix);
}

static void judge_mpi_interface(const struct subject *subject, const char *parameter)
{
    const char *setting = mca_setting(subject, parameter);
    if (!setting || !*setting)
        return;
    AUTO(string_list) taken = mpi_interfaces(subject->facts, setting);
    AUTO_FREE char *present = interface_names(subject->facts);
    if (!taken.count)
        subject_report(subject, error_if(subject->check->cluster->host_count > 1),
                       FINDING_INTERFACE_MISSING,
                       "leave it out: each host's interface is then found by connecting",
                       "Open MPI's %s %s matches no interface that is up and has an address (it "
                       "has: %s)",
                       parameter, setting, present);
}

/* `interfaces` has one for each host, or NULL. */
static void check_mtus(const struct check *check, const char *const *interfaces)
{
    AUTO_FREE const char **mtus = xcalloc(check->host_count, sizeof(*mtus));
    AUTO(host_groups) census = {0};
    for (size_t i = 0; i < check->host_count; i++) {
        if (!interfaces[i] || strcmp(interfaces[i], "lo") == 0)
            continue;
        mtus[i] = fact_text(check->hosts[i].facts, "net/%s/mtu", interfaces[i]);
        host_groups_add(&census, mtus[i], check->hosts[i].name);
        if (!mtus[i])
            findings_add(check->findings, SEVERITY_UNKNOWN, FINDING_MTU_MISMATCH,
                         check->hosts[i].name, "", "the MTU of %s cannot be read", interfaces[i]);
    }
    /* Ethernet's own works on any switch. */
    const char *usual = host_groups_usual_or(&census, "1500");
    for (size_t i = 0; usual && i < check->host_count; i++) {
        if (!mtus[i] || strcmp(mtus[i], usual) == 0)
            continue;
        size_t others = host_groups_count(&census, usual);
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
    AUTO(host_groups) census = {0};
    for (size_t i = 0; i < check->host_count; i++) {
        const struct checked_host *host = &check->hosts[i];
        double megabits = tcp_megabits(host, backend);
        host_groups_adopt(&census, megabits > 0 ? xformat("%.17g", megabits) : NULL, host->name);
    }
    double usual = host_groups_usual_number(&census);
    for (size_t i = 0; i < check->host_count; i++) {
        struct subject subject = subject_at(check, i);
        const char *interface = link_tcp_interface(subject.host, backend);
        double megabits = tcp_megabits(subject.host, backend);
        if (megabits > 0 && megabits < usual && !subject_has(&subject, FINDING_LINK_SLOW))
            subject_report(
                &subject, SEVERITY_WARNING, FINDING_LINK_SLOW,
                subject.host->host->lab_rate
                    ? "raise its `rate`, or leave it out with --exclude"
                    : "look at its cable and switch port, or leave it out with --exclude",
                "%s runs at %s, and its peers at %s; a job goes at the slowest link's pace",
                interface, link_rate_text(megabits).text, link_rate_text(usual).text);
    }
}

static void judge_interfaces(const struct subject *subject)
{
    static const char *const parameters[] = {"btl_tcp_if_include", "oob_tcp_if_include",
                                             "prte_if_include"};
    AUTO(rank_settings) settings = rank_settings_of(subject);
    for (size_t i = 0; i < settings.count; i++)
        if (strcmp(settings.items[i].name, "NCCL_SOCKET_IFNAME") == 0 &&
            nccl_heeds_interfaces(settings.items[i].value))
            judge_nccl_interface(subject, &settings.items[i]);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        judge_mpi_interface(subject, parameters[i]);
}

void check_interfaces(const struct check *check)
{
    check_each_host(check, judge_interfaces);
    check_all_mtus(check);
    check_tcp_rates(check, BACKEND_NCCL);
}
