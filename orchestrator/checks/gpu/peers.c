/* GPUs held against those of the same model elsewhere in the cluster. */
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "model/host_groups.h"
#include "rules.h"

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
        if (fact_is(host->facts, model, "gpu/0/name") && own < usual &&
            !host_has_finding(host, FINDING_GPU_MISSING))
            host_report(host, SEVERITY_WARNING, FINDING_GPU_MISSING,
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

static void check_host_nvlinks(const struct host_check *host, const char *model, double most)
{
    const struct facts *facts = host->facts;
    static const char fix[] = "see `nvidia-smi nvlink --status`; " FIX_RESET
                              "; if the links stay down, have the host repaired";
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        double active = fact_number(facts, "gpu/%d/nvlinks", gpu);
        if (!should_have_links(host, gpu, model) || !gpu_is_visible(facts, gpu))
            continue;
        if (active < most)
            host_report(host, SEVERITY_WARNING, FINDING_NVLINK_DOWN, fix,
                        "%s has %g active NVLink%s, and another %s has %g",
                        gpu_label(facts, gpu).text, active, plural((uint64_t)active), model, most);
        else if (active == 0 && fact_number(facts, "nvswitch/count") > 0)
            host_report(host, SEVERITY_WARNING, FINDING_NVLINK_DOWN, fix,
                        "the host has NVSwitches, and no GPU has an active NVLink");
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
