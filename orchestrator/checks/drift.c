/* Hosts that differ from the majority, in what has no rule of its own. */
#include <string.h>

#include "common/hostlist.h"
#include "rules.h"

enum {
    MAX_GROUPS_SHOWN = 4
};

static char *fact_of(const struct facts *facts, const char *path)
{
    return xstrdup_optional(fact_text(facts, "%s", path));
}

/* The distinct values, in order; NULL if there is none. */
static char *distinct(struct string_list *values)
{
    struct buffer text = {0};
    string_list_sort(values);
    for (size_t i = 0; i < values->count; i++)
        if (i == 0 || strcmp(values->items[i], values->items[i - 1]) != 0)
            buffer_printf(&text, "%s%s", i ? " and " : "", values->items[i]);
    return text.data;
}

static char *of_gpus(const struct facts *facts, const char *name)
{
    AUTO(string_list) values = {0};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        if (fact_text(facts, "gpu/%d/%s", gpu, name))
            string_list_add(&values, fact_text(facts, "gpu/%d/%s", gpu, name));
    return distinct(&values);
}

static char *of_adapters(const struct facts *facts, const char *name)
{
    AUTO(rdma_ports) ports = rdma_ports_selected(facts);
    AUTO(string_list) values = {0};
    for (size_t i = 0; i < ports.count; i++) {
        const char *value = fact_text(facts, "rdma/%s/%s", ports.items[i].device, name);
        if (value)
            string_list_add(&values, value);
    }
    return distinct(&values);
}

static char *usable_gpus(const struct facts *facts, UNUSED const char *name)
{
    return xformat("%d", facts->usable_gpus);
}

static char *module_kind(const struct facts *facts, const char *path)
{
    const char *is_open = fact_text(facts, "%s", path);
    return is_open ? xstrdup(*is_open == '1' ? "open" : "proprietary") : NULL;
}

static const struct trait {
    const char *label;
    char *(*read)(const struct facts *facts, const char *name);
    const char *name;
    enum severity severity;
    const char *fix;
    enum finding_id other_rule; /* whose findings on a host already tell of this */
} traits[] = {
    {"GPU model", of_gpus, "name", SEVERITY_WARNING,
     "a job goes at the slowest GPU's pace: leave the hosts that differ out with --exclude",
     FINDING_NONE},
    {"a GPU count of", usable_gpus, NULL, SEVERITY_WARNING,
     "compare `nvidia-smi -L` and CUDA_VISIBLE_DEVICES between the hosts", FINDING_GPU_MISSING},
    {"driver", fact_of, "driver/version", SEVERITY_WARNING,
     "install one driver version everywhere, and reboot", FINDING_NONE},
    {"driver flavour", module_kind, "driver/open", SEVERITY_WARNING,
     "install one kind of kernel module everywhere; DMA-BUF needs the open one", FINDING_NONE},
    {"OFED", fact_of, "ofed/version", SEVERITY_WARNING, "install one OFED version everywhere",
     FINDING_NONE},
    {"RDMA adapter", of_adapters, "model", SEVERITY_NOTE, "", FINDING_NONE},
    {"adapter firmware", of_adapters, "firmware", SEVERITY_WARNING,
     "bring the adapters to one firmware; `sudo mlxfwmanager --query` lists them", FINDING_NONE},
    {"the container image", fact_of, "container/id", SEVERITY_WARNING,
     "pull the image again on every host, or name it by its digest", FINDING_NONE},
    {"kernel", fact_of, "system/kernel", SEVERITY_WARNING, "boot one kernel everywhere",
     FINDING_NONE},
    {"system", fact_of, "system/os", SEVERITY_NOTE, "", FINDING_NONE},
    {"a CPU count of", fact_of, "system/cpus", SEVERITY_NOTE,
     "compare `lscpu`: SMT may be off, or a container limited", FINDING_NONE},
};

/* "15 hosts have driver 550.54; gpu07 has 535.129" */
static char *describe(const struct host_groups *groups, const char *label)
{
    struct buffer text = {0};
    for (size_t i = 0; i < groups->count && i < MAX_GROUPS_SHOWN; i++) {
        const struct host_group *group = &groups->groups[i];
        AUTO_FREE char *hosts = hostlist_fold(&group->hosts);
        buffer_append_text(&text, i ? "; " : "");
        if ((i == 0 && !host_groups_is_tied(groups)) ||
            (strlen(hosts) > 80 && group->hosts.count > 1))
            buffer_printf(&text, "%zu hosts have ", group->hosts.count);
        else
            buffer_printf(&text, "%s %s ", hosts, group->hosts.count > 1 ? "have" : "has");
        buffer_printf(&text, "%s%s%s", i ? "" : label, i ? "" : " ", group->value);
    }
    if (groups->count > MAX_GROUPS_SHOWN)
        buffer_printf(&text, "; and %zu more, which `info` lists",
                      groups->count - MAX_GROUPS_SHOWN);
    return buffer_take(&text);
}

static void check_trait(const struct check *check, const struct trait *trait)
{
    AUTO(host_groups) groups = {0};
    for (size_t i = 0; i < check->host_count; i++)
        if (!trait->other_rule ||
            !findings_include(check->findings, trait->other_rule, check->hosts[i].name))
            host_groups_adopt(&groups, trait->read(check->hosts[i].facts, trait->name),
                              check->hosts[i].name);
    AUTO_FREE char *message = describe(&groups, trait->label);
    /* Without a majority no host stands out, so all are named. */
    for (size_t i = host_groups_is_tied(&groups) ? 0 : 1; i < groups.count; i++)
        for (size_t j = 0; j < groups.groups[i].hosts.count; j++)
            findings_add(check->findings, trait->severity, FINDING_DRIFT,
                         groups.groups[i].hosts.items[j], trait->fix, "%s", message);
}

void check_drift(const struct check *check)
{
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        check_trait(check, &traits[i]);
}
