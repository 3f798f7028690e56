#include "checks/fixes.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/machine.h"
#include "model/fix_texts.h"
#include "rules.h"

enum {
    FIRST_EXTENDED_OFFSET = 0x100,
    CONFIG_SIZE = 0x1000,
};

/* Takes over the fix's command. */
static void add(struct fixes *fixes, const struct host_check *host, struct fix fix)
{
    struct fix *equal = NULL;
    for (size_t i = 0; i < fixes->count && !equal; i++)
        if (strcmp(fixes->items[i].command, fix.command) == 0)
            equal = &fixes->items[i];
    if (equal) {
        free(fix.command);
    } else {
        equal = APPEND(fixes->items, fixes->count);
        *equal = fix;
    }
    string_list_add(&equal->hosts, host->name);
}

static void plan_fabric_manager(struct fixes *fixes, const struct host_check *host)
{
    if (host_has_finding(host, FINDING_FABRIC_MANAGER) && fabric_manager_is_stopped(host->facts))
        add(fixes, host,
            (struct fix){FINDING_FABRIC_MANAGER, "start the fabric manager",
                         xstrdup("systemctl start nvidia-fabricmanager"),
                         .reboot_undoes = "the fabric manager runs only until the next reboot, "
                                          "unless its service is enabled",
                         .to_keep = "sudo systemctl enable nvidia-fabricmanager"});
}

static void plan_peermem(struct fixes *fixes, const struct host_check *host)
{
    const char *module = rdma_wanted_peermem(host->facts);
    bool is_old = module && strcmp(module, "nv_peer_mem") == 0;
    if (module)
        add(fixes, host,
            (struct fix){FINDING_GDR_UNAVAILABLE, "load the module for GPUDirect RDMA",
                         xformat("modprobe %s", module),
                         .reboot_undoes =
                             "the module for GPUDirect RDMA is loaded only until the next reboot",
                         .to_keep =
                             is_old ? "echo nv_peer_mem | sudo tee /etc/modules-load.d/peermem.conf"
                                    : "echo nvidia_peermem | sudo tee "
                                      "/etc/modules-load.d/peermem.conf"});
}

/* ACS is what keeps a guest's device out of the others' memory. */
static bool passes_devices_to_guests(const struct facts *facts)
{
    AUTO(string_list) devices = fact_names(facts, "pci");
    bool passes = false;
    for (size_t i = 0; i < devices.count; i++)
        passes |= fact_is(facts, "vfio-pci", "pci/%s/driver", devices.items[i]);
    return passes;
}

/* What `setpci ECAP_ACS+6.w=0000` does, for hosts without pciutils: one write of two bytes. */
static void plan_acs(struct fixes *fixes, const struct host_check *host)
{
    AUTO(string_list) bridges = bridges_redirecting(host->facts);
    AUTO(buffer) targets = {0};
    for (size_t i = 0; i < bridges.count; i++) {
        double offset = fact_number(host->facts, "pci/%s/acs_offset", bridges.items[i]);
        if (offset >= FIRST_EXTENDED_OFFSET && offset < CONFIG_SIZE)
            buffer_printf(&targets, " %s@%d", bridges.items[i], (int)offset / 2);
    }
    if (targets.size && !passes_devices_to_guests(host->facts))
        add(fixes, host,
            (struct fix){FINDING_ACS_ENABLED, "clear ACS on the GPUs' PCIe switch ports",
                         xformat("for b in%s; do dd if=/dev/zero "
                                 "of=/sys/bus/pci/devices/${b%%@*}/config bs=2 seek=${b#*@} "
                                 "count=1 conv=notrunc status=none || exit; done",
                                 targets.data),
                         .reboot_undoes = "ACS is off only until the next reboot",
                         .to_keep = "turn ACS off in the BIOS, or run check --fix after each "
                                    "boot"});
}

static void plan_memlock(struct fixes *fixes, const struct host_check *host)
{
    if (host_has_finding(host, FINDING_MEMLOCK_LOW))
        add(fixes, host,
            (struct fix){FINDING_MEMLOCK_LOW, "let new logins lock any amount of memory",
                         .command = xstrdup(MEMLOCK_COMMAND)});
}

struct fixes fixes_plan(const struct check *check)
{
    static void (*const planners[])(struct fixes *, const struct host_check *) = {
        plan_fabric_manager, plan_peermem, plan_acs, plan_memlock};
    struct fixes fixes = {0};
    for (size_t kind = 0; kind < COUNT_OF(planners); kind++)
        FOR_EACH_HOST (host, check)
            if (planners[kind] == plan_memlock || !machine_is_container(host->facts))
                planners[kind](&fixes, host);
    return fixes;
}

void fixes_release(struct fixes *fixes)
{
    for (size_t i = 0; i < fixes->count; i++) {
        free(fixes->items[i].command);
        string_list_release(&fixes->items[i].hosts);
    }
    free(fixes->items);
    *fixes = (struct fixes){0};
}
