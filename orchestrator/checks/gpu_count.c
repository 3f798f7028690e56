/* Whether a host has the GPUs and NVLinks that it should: by its bus, its runs and its peers. */
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "hardware/machine.h"
#include "hardware/settings.h"
#include "machine_rules.h"

#define FIX_LOST "look for Xid in `sudo dmesg`; power the host off and on, or have it replaced"

/* Unlike a card for the console, which the driver may not know. */
static bool is_like_first_gpu(const struct facts *facts, const char *address)
{
    const char *device = fact_text_or(facts, "", "pci/%s/device", address);
    return fact_is(facts, device, "pci/%s/device", fact_text_or(facts, "", "gpu/0/pci"));
}

/* vfio-pci holds a GPU for a guest. One that is nvidia's and unlisted is another container's. */
static void check_unbound(const struct host_check *host)
{
    AUTO(string_list) devices = fact_names(host->facts, "pci");
    for (size_t i = 0; i < devices.count && !machine_is_container(host->facts); i++) {
        const char *address = devices.items[i];
        const char *driver = fact_text_or(host->facts, "nvidia", "pci/%s/driver", address);
        if (fact_is(host->facts, "gpu", "pci/%s/kind", address) && strcmp(driver, "nvidia") != 0 &&
            strcmp(driver, "vfio-pci") != 0)
            host_report(
                host,
                error_if(host->check->wants_whole_hosts && is_like_first_gpu(host->facts, address)),
                FINDING_GPU_MISSING, fix_as_root(host->facts, FIX_LOST),
                "NVIDIA's driver is not bound to the GPU %s, which is on the PCI bus", address);
    }
}

static const char *repeated_entry(const struct string_list *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(entries->items[i], entries->items[earlier]) == 0)
                return entries->items[i];
    return NULL;
}

/* Returns whether the setting is at fault. */
static bool check_visible(const struct host_check *host, const char *setting)
{
    AUTO(string_list) entries = {0};
    int visible = gpu_visible_count(host->facts);
    text_split(setting, ", ", &entries);
    bool names_too_many = visible < host->facts->usable_gpus && !strstr(setting, "MIG-") &&
                          fact_number(host->facts, "driver/gpus") > 0;
    bool is_at_fault = true;
    if (repeated_entry(&entries))
        host_report(host, if_nccl_runs(host), FINDING_GPU_DUPLICATE, "name each GPU once",
                    "CUDA_VISIBLE_DEVICES=%s names %s twice, and NCCL refuses two ranks on one "
                    "GPU",
                    setting, repeated_entry(&entries));
    else if (!entries.count || names_too_many)
        host_report_curable(host, if_nccl_runs(host), FINDING_GPU_MISSING, CURE_AS_USER,
                            "correct CUDA_VISIBLE_DEVICES, or unset it",
                            "CUDA_VISIBLE_DEVICES=%s leaves %d of the host's %d GPU%s", setting,
                            visible, gpu_count(host->facts),
                            plural((uint64_t)gpu_count(host->facts)));
    else
        is_at_fault = false;
    return is_at_fault;
}

void check_gpu_count(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *setting = fact_text(facts, "env/CUDA_VISIBLE_DEVICES");
    if (setting && check_visible(host, setting))
        return;
    double working =
        fact_number(facts, cuda_has_started(facts) ? "driver/cuda_gpus" : "driver/gpus");
    bool has_enough = host->config->slots && host->config->slots <= working;
    /* With MIG, CUDA shows one slice, and that has its own finding. */
    if (working < facts->usable_gpus && fact_number(facts, "gpu/0/mig") != 1)
        host_report(
            host,
            error_if(host->check->wants_whole_hosts || (!has_enough && host_runs_nccl(host, NULL))),
            FINDING_GPU_MISSING, fix_as_root(facts, FIX_LOST),
            "the driver finds only %g of the host's %d GPU%s", working, facts->usable_gpus,
            plural((uint64_t)facts->usable_gpus));
    else
        check_unbound(host);
}

static bool run_uses_gpus(const struct check *check, const struct run *run)
{
    for (size_t i = 0; i < check->host_count && run->backend == BACKEND_AUTO; i++)
        if (check->hosts[i].facts->has_gpu && run_uses_host(run, check->hosts[i].name))
            return true;
    return run->backend == BACKEND_NCCL;
}

/* With several GPUs a rank, a run takes fewer ranks than slots if it must. */
static int gpus_needed(const struct host_check *host, const struct run *run)
{
    int slots = host->config->slots;
    if (run->gpus_per_rank > 1)
        return host->facts->usable_gpus < run->gpus_per_rank && slots ? slots * run->gpus_per_rank
                                                                      : run->gpus_per_rank;
    return slots ? slots : 1;
}

static void check_gpu_need(const struct host_check *host, const struct run *run)
{
    int needed = gpus_needed(host, run);
    if (host_has_finding(host, FINDING_GPU_MISSING) || host_has_finding(host, FINDING_GPU_COUNT))
        return;
    if (!host->facts->has_gpu)
        host_report(host, SEVERITY_ERROR, FINDING_GPU_MISSING,
                    "leave it out with --exclude, or set backend = host in the [run]",
                    "no NVIDIA GPU is on its PCI bus");
    else if (needed > host->facts->usable_gpus)
        host_report(host, SEVERITY_ERROR, FINDING_GPU_COUNT,
                    "lower `slots` or `gpus_per_rank`, or look at CUDA_VISIBLE_DEVICES",
                    "the run needs %d GPU%s there, and %d can be used", needed,
                    plural((uint64_t)needed), host->facts->usable_gpus);
}

void check_gpu_needs(const struct check *check)
{
    const struct cluster *cluster = check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++) {
        if (run->program || !run_uses_gpus(check, run))
            continue;
        FOR_EACH_HOST (host, check)
            if (run_uses_host(run, host->name))
                check_gpu_need(host, run);
    }
}

static void check_counts(const struct check *check, const char *model)
{
    AUTO(host_groups) groups = {0};
    for (size_t i = 0; i < check->host_count; i++)
        if (fact_is(check->hosts[i].facts, model, "gpu/0/name"))
            host_groups_add(&groups, fact_text(check->hosts[i].facts, "driver/gpus"),
                            check->hosts[i].name);
    double usual = host_groups_usual_number(&groups);
    FOR_EACH_HOST (host, check) {
        double own = fact_number(host->facts, "driver/gpus");
        /* Hosts are also sold as a half or a quarter of a machine. */
        bool is_odd = fmod(usual, own) != 0;
        if (fact_is(host->facts, model, "gpu/0/name") && own < usual &&
            !host_has_finding(host, FINDING_GPU_MISSING))
            host_report(host, error_if(check->wants_whole_hosts && is_odd), FINDING_GPU_MISSING,
                        "unless it was built so, power the host off and on, or have it replaced",
                        "the host has %g GPU%s, and others with the %s have %g", own,
                        plural((uint64_t)own), model, usual);
    }
}

/* MIG turns NVLink off, and one GPU alone has no use for it. */
static bool should_have_links(const struct host_check *host, int gpu, const char *model)
{
    return gpu_count(host->facts) > 1 && fact_is(host->facts, model, "gpu/%d/name", gpu) &&
           fact_number(host->facts, "gpu/%d/mig", gpu) != 1 &&
           !host_has_finding(host, FINDING_FABRIC_MANAGER);
}

static bool any_has_links(const struct facts *facts)
{
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        if (fact_number(facts, "gpu/%d/nvlinks", gpu) > 0)
            return true;
    return false;
}

/* A card needs no bridge. A board's GPU without any link drags the whole job down to PCIe. */
static void check_host_nvlinks(const struct host_check *host, const char *model, double most)
{
    const struct facts *facts = host->facts;
    const char *fix = fix_as_root(facts, "see `nvidia-smi nvlink --status`; " FIX_RESET
                                         "; if the links stay down, have the host repaired");
    bool has_switches = fact_number(facts, "nvswitch/count") > 0;
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        double active = fact_number(facts, "gpu/%d/nvlinks", gpu);
        if (!should_have_links(host, gpu, model) || !gpu_is_visible(facts, gpu) ||
            (active == 0 && gpu_is_card(facts, gpu)))
            continue;
        enum severity severity =
            host->check->wants_whole_hosts && any_has_links(facts) && !gpu_is_card(facts, gpu)
                ? SEVERITY_ERROR
            : active == 0 && any_has_links(facts) ? if_gpu_is_taken(host, gpu)
                                                  : SEVERITY_WARNING;
        if (active == 0 && has_switches && !any_has_links(facts))
            host_report(host, if_nccl_runs(host), FINDING_NVLINK_DOWN, fix,
                        "the host has NVSwitches, and no GPU has an active NVLink");
        else if (active < most)
            host_report(host, severity, FINDING_NVLINK_DOWN, fix,
                        "%s has %g active NVLink%s, and another %s has %g",
                        gpu_label(facts, gpu).text, active, plural((uint64_t)active), model, most);
    }
}

static void check_nvlinks(const struct check *check, const char *model)
{
    double most = 0;
    FOR_EACH_HOST (host, check) {
        for (int gpu = 0; gpu < gpu_count(host->facts); gpu++) {
            double active = fact_number(host->facts, "gpu/%d/nvlinks", gpu);
            if (active > most && should_have_links(host, gpu, model))
                most = active;
        }
    }
    FOR_EACH_HOST (host, check)
        check_host_nvlinks(host, model, most);
}

/* NCCL tells machines apart by their names, unless NCCL_HOSTID does. */
static const char *machine_of(const struct facts *facts)
{
    return fact_text_or(facts, facts->hostname, "env/NCCL_HOSTID");
}

static void report_shared(struct host_check first, struct host_check second)
{
    bool is_one_machine = strcmp(machine_of(first.facts), machine_of(second.facts)) == 0;
    const struct host_check *both[] = {&first, &second};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        host_report(both[i], error_if(is_one_machine && host_runs_nccl(&second, NULL)),
                    FINDING_GPU_DUPLICATE,
                    "list each machine once, or give each its own CUDA_VISIBLE_DEVICES",
                    "these hosts use the same GPU, by its UUID: %s",
                    is_one_machine ? "NCCL refuses two ranks on one"
                                   : "their ranks will take turns on it");
}

static void check_sharing(const struct check *check)
{
    json_auto_t *users = json_object();
    for (size_t i = 0; i < check->host_count; i++) {
        const struct facts *facts = check->hosts[i].facts;
        for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
            const char *uuid = fact_text(facts, "gpu/%d/uuid", gpu);
            if (!uuid || !gpu_is_visible(facts, gpu) || fact_number(facts, "gpu/%d/mig", gpu) == 1)
                continue;
            const json_t *user = json_object_get(users, uuid);
            if (!user)
                json_object_set_new(users, uuid, json_integer((json_int_t)i));
            else if ((size_t)json_integer_value(user) != i)
                report_shared(host_check_at(check, (size_t)json_integer_value(user)),
                              host_check_at(check, i));
        }
    }
}

void check_gpu_peers(const struct check *check)
{
    AUTO(string_list) models = {0};
    for (size_t i = 0; i < check->host_count; i++) {
        const char *model = fact_text(check->hosts[i].facts, "gpu/0/name");
        if (!model || string_list_contains(&models, model))
            continue;
        string_list_add(&models, model);
        check_counts(check, model);
        check_nvlinks(check, model);
    }
    if (!check->cluster->is_lab)
        check_sharing(check);
}
