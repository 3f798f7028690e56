/* What the search needs to know, from the hosts' facts, the cluster file and the results. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "hardware/link_rates.h"
#include "hardware/rdma.h"
#include "space.h"

enum {
    /* LL spends half the bandwidth on flags, and buffers and channels serve only long messages. */
    MAX_SMALL_BYTES = 4 << 20,
    MIN_LARGE_BYTES = 256 << 10,
};

/* From "2.28.3+cuda13.0" or "NCCL 2.28.3"; 0 if it is neither. */
static int version_code(const char *text)
{
    const char *start = text ? strstr(text, "2.") : NULL;
    long minor = start ? strtol(start + 2, NULL, 10) : 0;
    return minor > 0 && minor < 100 ? NCCL_VERSION_CODE(2, (int)minor) : 0;
}

static unsigned traits_of_host(const struct facts *facts, int gpus)
{
    if (gpus < 2)
        return 0;
    if (link_rate_inside(facts, (size_t)gpus).kind != OVER_NVLINK)
        return TUNE_SEVERAL_GPUS | TUNE_PCIE_PEERS;
    const char *architecture = fact_text(facts, "gpu/0/architecture");
    bool is_hopper_or_later = architecture && text_starts_with(architecture, "sm_") &&
                              strtol(architecture + strlen("sm_"), NULL, 10) >= 90;
    return TUNE_SEVERAL_GPUS | (is_hopper_or_later ? TUNE_NVLS : 0);
}

static void read_setting(struct tune_setting *setting, const char *name,
                         const struct checked_host *host, const struct variable *variables,
                         size_t count)
{
    const char *value = fact_text(host->facts, "env_inherited/%s", name);
    const char *origin = fact_text(host->facts, "env_inherited_from/%s", name);
    /* The cluster file may name a conf file of its own, in NCCL_CONF_FILE. */
    const char *final_origin = fact_text(host->facts, "env_from/%s", name);
    if (final_origin && strcmp(final_origin, "environment") != 0) {
        value = fact_text(host->facts, "env/%s", name);
        origin = final_origin;
    }
    setting->is_inherited |= value != NULL;
    for (size_t i = 0; i < count; i++)
        if (strcmp(variables[i].name, name) == 0) {
            value = variables[i].value;
            origin = NULL;
        }
    if (!value || !*value)
        return;
    if (!setting->value) {
        setting->value = value;
        setting->origin = origin;
        setting->is_everywhere = true;
    }
    setting->is_everywhere &= strcmp(setting->value, value) == 0;
    string_list_add(&setting->hosts, host->name);
}

void tune_problem_read(struct tune_problem *problem, const struct check *check,
                       const struct run *run, int gpus)
{
    problem->collective = run->collective;
    problem->version = version_code(fact_text(check->hosts[0].facts, "nccl/version"));
    for (size_t i = 0; i < check->host_count; i++) {
        const struct checked_host *host = &check->hosts[i];
        problem->traits |= traits_of_host(host->facts, gpus);
        size_t count;
        AUTO_FREE struct variable *variables =
            cluster_variables(check->cluster, host->host, run, &count);
        /* The lab itself turns RDMA off, since its hosts have none of their own. */
        for (size_t j = 0; j < TUNE_VARIABLE_COUNT; j++)
            if (j != IB_DISABLE || !check->cluster->is_lab)
                read_setting(&problem->own[j], tune_variables[j], host, variables, count);
    }
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++)
        problem->own[i].is_everywhere &= problem->own[i].hosts.count == check->host_count;
}

void tune_problem_learn(struct tune_problem *problem, const struct result *result)
{
    problem->collective = result->collective;
    if (version_code(result->library))
        problem->version = version_code(result->library);
}

void tune_problem_release(struct tune_problem *problem)
{
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++)
        string_list_release(&problem->own[i].hosts);
}

static unsigned likely_transport(const struct facts *facts)
{
    const char *plugin = fact_text(facts, "nccl/plugin");
    return (host_uses_rdma(facts) ? TUNE_RDMA : TUNE_SOCKETS) |
           (plugin && strcmp(plugin, "none") != 0 ? TUNE_OTHER_NETWORK : 0);
}

static unsigned transport_of(const struct check *check, const struct result *result)
{
    if (check->host_count < 2)
        return 0;
    if (!result->transport)
        return likely_transport(check->hosts[0].facts);
    if (strcasecmp(result->transport, "Socket") == 0)
        return TUNE_SOCKETS;
    return text_starts_with(result->transport, "IB") ? TUNE_RDMA : TUNE_OTHER_NETWORK;
}

void tune_trial_read(struct tune_trial *trial, const struct check *check,
                     const struct result *result)
{
    trial->traits = transport_of(check, result) | TUNE_SMALL_SIZES;
    trial->size_count = result->row_count;
    trial->log_times = xcalloc(result->row_count, sizeof(*trial->log_times));
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        double out_of_place = row->out_of_place.time_us;
        double in_place = row->in_place.time_us > 0 ? row->in_place.time_us : out_of_place;
        trial->log_times[i] = (log(out_of_place) + log(in_place)) / 2;
        if (row->bytes > MAX_SMALL_BYTES)
            trial->traits &= ~(unsigned)TUNE_SMALL_SIZES;
        if (row->bytes >= MIN_LARGE_BYTES)
            trial->traits |= TUNE_LARGE_SIZES;
    }
}
