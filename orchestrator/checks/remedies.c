#include "checks/remedies.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/gpus.h"
#include "hardware/rdma.h"
#include "subject.h"

enum {
    FIRST_EXTENDED_OFFSET = 0x100,
    CONFIG_SIZE = 0x1000,
};

/* Takes over the remedy's command. */
static void add(struct remedies *remedies, const struct subject *subject, struct remedy remedy)
{
    struct remedy *equal = NULL;
    for (size_t i = 0; i < remedies->count && !equal; i++)
        if (strcmp(remedies->items[i].command, remedy.command) == 0)
            equal = &remedies->items[i];
    if (equal) {
        free(remedy.command);
    } else {
        equal = APPEND(remedies->items, remedies->count);
        *equal = remedy;
    }
    string_list_add(&equal->hosts, subject->host->name);
}

static void plan_fabric_manager(struct remedies *remedies, const struct subject *subject)
{
    if (subject_has(subject, FINDING_FABRIC_MANAGER) && fabric_manager_is_stopped(subject->facts))
        add(remedies, subject,
            (struct remedy){FINDING_FABRIC_MANAGER, "start the fabric manager",
                            xstrdup("systemctl start nvidia-fabricmanager"),
                            .reboot_undoes = "the fabric manager runs only until the next reboot, "
                                             "unless its service is enabled",
                            .to_keep = "sudo systemctl enable nvidia-fabricmanager"});
}

static void plan_peermem(struct remedies *remedies, const struct subject *subject)
{
    const char *module = rdma_wanted_peermem(subject->facts);
    bool is_old = module && strcmp(module, "nv_peer_mem") == 0;
    if (module)
        add(remedies, subject,
            (struct remedy){
                FINDING_GDR_UNAVAILABLE, "load the module for GPUDirect RDMA",
                xformat("modprobe %s", module),
                .reboot_undoes =
                    "the module for GPUDirect RDMA is loaded only until the next reboot",
                .to_keep = is_old ? "echo nv_peer_mem | sudo tee /etc/modules-load.d/peermem.conf"
                                  : "echo nvidia_peermem | sudo tee "
                                    "/etc/modules-load.d/peermem.conf"});
}

/* ACS is what keeps a guest's device out of the others' memory. */
static bool lends_devices_to_guests(const struct facts *facts)
{
    struct string_list devices = fact_names(facts, "pci");
    bool lends = false;
    for (size_t i = 0; i < devices.count; i++)
        lends |= fact_is(facts, "vfio-pci", "pci/%s/driver", devices.items[i]);
    string_list_release(&devices);
    return lends;
}

/* What `setpci ECAP_ACS+6.w=0000` does, for hosts without pciutils: one write of two bytes. */
static void plan_acs(struct remedies *remedies, const struct subject *subject)
{
    struct string_list bridges = bridges_redirecting(subject->facts);
    struct buffer targets = {0};
    for (size_t i = 0; i < bridges.count; i++) {
        double offset = fact_number(subject->facts, "pci/%s/acs_offset", bridges.items[i]);
        if (offset >= FIRST_EXTENDED_OFFSET && offset < CONFIG_SIZE)
            buffer_printf(&targets, " %s@%d", bridges.items[i], (int)offset / 2);
    }
    if (targets.size && !lends_devices_to_guests(subject->facts))
        add(remedies, subject,
            (struct remedy){FINDING_ACS_ENABLED, "clear ACS on the GPUs' PCIe switch ports",
                            xformat("for b in%s; do dd if=/dev/zero "
                                    "of=/sys/bus/pci/devices/${b%%@*}/config bs=2 seek=${b#*@} "
                                    "count=1 conv=notrunc status=none || exit; done",
                                    targets.data),
                            .reboot_undoes = "ACS is off only until the next reboot",
                            .to_keep = "turn ACS off in the BIOS, or run check --fix after each "
                                       "boot"});
    buffer_release(&targets);
    string_list_release(&bridges);
}

static void plan_memlock(struct remedies *remedies, const struct subject *subject)
{
    if (subject_has(subject, FINDING_MEMLOCK_LOW))
        add(remedies, subject,
            (struct remedy){FINDING_MEMLOCK_LOW, "let new logins lock any amount of memory",
                            .command = xstrdup(MEMLOCK_COMMAND)});
}

struct remedies remedies_plan(const struct check *check)
{
    static void (*const planners[])(struct remedies *, const struct subject *) = {
        plan_fabric_manager, plan_peermem, plan_acs, plan_memlock};
    struct remedies remedies = {0};
    for (size_t kind = 0; kind < COUNT_OF(planners); kind++)
        for (size_t i = 0; i < check->host_count; i++) {
            struct subject subject = subject_at(check, i);
            planners[kind](&remedies, &subject);
        }
    return remedies;
}

void remedies_release(struct remedies *remedies)
{
    for (size_t i = 0; i < remedies->count; i++) {
        free(remedies->items[i].command);
        string_list_release(&remedies->items[i].hosts);
    }
    free(remedies->items);
    *remedies = (struct remedies){0};
}
