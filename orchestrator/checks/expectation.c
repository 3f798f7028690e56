/* The bandwidth that a run should reach. The manual describes the model and its measurements. */
#include "checks/expectation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "hardware/cliques.h"
#include "hardware/link_rates.h"
#include "machine_rules.h"
#include "model/wording.h"

/* The share of each kind of link that a healthy ring gets, and of that, what is far too little. */
static const struct link_model {
    double efficiency;
    double alarm;        /* 0: never */
    double step_seconds; /* one hop's latency */
    double failure;      /* 0: never */
} models[] = {
    [OVER_NVLINK] = {0.8, 0.6, 5e-6, 0.5},  [OVER_PCIE_SWITCH] = {0.9, 0.4, 5e-6, 0},
    [OVER_PCIE_CPU] = {0.9, 0, 5e-6, 0},    [OVER_RDMA] = {0.96, 0.6, 5e-6, 0.5},
    [OVER_TCP] = {0.96, 0.5, 1e-4, 0},      [OVER_NOMINAL] = {0.96, 0, 1e-4, 0},
    [OVER_HOST_MEMORY] = {0.6, 0, 5e-6, 0},
};

static const double TCP_CPU_BOUND = 1.2;    /* GB/s; above it, a healthy host may be out of CPU */
static const double BEYOND_THE_MODEL = 1.3; /* some link is in use that we do not know of */

struct shape {
    double hosts;
    double ranks;
    size_t per_host;
};

struct bound {
    double busbw; /* 0: unknown */
    struct link_rate link;
    const char *manner;
};

/* Of equals, the one that promises less. */
static struct link_rate slower(struct link_rate one, struct link_rate other)
{
    return other.rate < one.rate || (other.rate == one.rate && models[other.kind].alarm == 0)
               ? other
               : one;
}

static const struct run *run_of(const struct check *check, const struct result *result)
{
    for (size_t i = 0; result->name && i < check->cluster->run_count; i++)
        if (strcmp(check->cluster->runs[i].name, result->name) == 0)
            return &check->cluster->runs[i];
    return NULL;
}

/* Of NVSwitches that reduce among this many GPUs: the least on any host. */
static double nvls_gain(const struct check *check, size_t gpus)
{
    double gain = INFINITY;
    for (size_t i = 0; i < check->host_count; i++)
        gain = fmin(gain, link_nvls_gain(check->hosts[i].facts, gpus));
    return gain;
}

static struct bound bound_inside(const struct check *check, struct shape shape, double gain)
{
    struct bound bound = {.link.rate = INFINITY, .manner = ""};
    for (size_t i = 0; i < check->host_count; i++)
        bound.link = slower(bound.link, link_rate_inside(check->hosts[i].facts, shape.per_host));
    bound.busbw = models[bound.link.kind].efficiency * bound.link.rate;
    if (gain > 1 && bound.link.kind == OVER_NVLINK) {
        bound.busbw *= gain;
        bound.manner = " with NVLS";
    }
    return bound;
}

/* What is installed counts, working or not. Only the cluster file can settle for less. */
static struct link_rate network_of(const struct host_check *host, const struct result *result,
                                   size_t gpus)
{
    const struct run *run = run_of(host->check, result);
    struct link_rate link = {0};
    if (result->backend != BACKEND_HOST && !host->check->cluster->is_lab &&
        !rdma_is_declined(host, run))
        link = link_rate_installed(host->facts, gpus,
                                   file_passes(host, run, "NCCL_IB_HCA")
                                       ? fact_text(host->facts, "env/NCCL_IB_HCA")
                                       : NULL);
    return link.rate > 0 ? link : link_rate_between(host->checked, result->backend, gpus);
}

static bool is_one_rack(const struct check *check, const struct result *result)
{
    struct host_check first = host_check_at(check, 0);
    return result->backend == BACKEND_NCCL && !check->cluster->is_lab &&
           nvlink_should_join(check->hosts, check->host_count) &&
           !cliques_are_declined(&first, run_of(check, result));
}

static struct bound bound_between(const struct check *check, const struct result *result,
                                  struct shape shape, bool is_tree)
{
    struct bound bound = {.link.rate = INFINITY, .manner = is_tree ? " in a tree" : ""};
    FOR_EACH_HOST (host, check)
        bound.link = slower(bound.link, network_of(host, result, shape.per_host));
    double per_host = (double)shape.per_host;
    bound.busbw = models[bound.link.kind].efficiency * bound.link.rate;
    if (is_tree)
        bound.busbw *= ((shape.ranks - 1) / shape.ranks) / ((shape.hosts - 1) / shape.hosts);
    else if (result->collective == COLLECTIVE_ALLTOALL)
        bound.busbw *= (shape.ranks - 1) / (shape.ranks - per_host) / per_host;
    else if (result->collective == COLLECTIVE_SENDRECV)
        bound.busbw /= fmax(1, fmin(per_host, (double)bound.link.ports));
    return bound;
}

static struct bound bound_of(const struct check *check, const struct result *result,
                             struct shape shape, bool is_tree)
{
    bool is_all_reduce = result->collective == COLLECTIVE_ALL_REDUCE;
    if (is_one_rack(check, result))
        return bound_inside(check, shape,
                            is_all_reduce ? nvls_gain(check, (size_t)shape.ranks) : 1);
    bool may_use_nvls = is_all_reduce && (is_tree || shape.hosts == 1);
    struct bound inside = {0};
    if (result->backend == BACKEND_NCCL && shape.per_host > 1)
        inside = bound_inside(check, shape, may_use_nvls ? nvls_gain(check, shape.per_host) : 1);
    if (shape.hosts == 1)
        return inside;
    struct bound between = bound_between(check, result, shape, is_tree);
    if (inside.busbw > 0 && inside.busbw < between.busbw)
        return inside;
    if ((inside.link.kind == OVER_PCIE_CPU || inside.link.kind == OVER_HOST_MEMORY) &&
        between.link.kind == OVER_RDMA)
        between.link.kind = OVER_PCIE_CPU;
    return between;
}

/* Whether the largest size is large enough for its time to be the links', and not latency. */
static bool reaches_the_peak(const struct result *result, const struct bound *bound)
{
    const struct row *largest = &result->rows[0];
    for (size_t i = 1; i < result->row_count; i++)
        largest = result->rows[i].bytes > largest->bytes ? &result->rows[i] : largest;
    double step = models[bound->link.kind].step_seconds;
    double needed = fmax(400 * step, 20 * step * (result->ranks - 1));
    double ideal = (double)largest->bytes *
                   collective_bus_factor(result->collective, result->ranks) / (bound->busbw * 1e9);
    /* A smaller size still tells where it took far longer than latency and the links explain. */
    return ideal >= needed || (largest->bytes >= 1 << 24 &&
                               largest->out_of_place.time_us / 1e6 > fmin(1, 2 * (ideal + needed)));
}

static bool is_below(const struct result *result, const struct bound *bound, double peak,
                     double share)
{
    if (result->collective == COLLECTIVE_ALLTOALL || result->collective == COLLECTIVE_SENDRECV)
        share *= 2.0 / 3;
    bool is_tcp = bound->link.kind == OVER_TCP;
    return peak < share * (is_tcp ? fmin(bound->busbw, TCP_CPU_BOUND) : bound->busbw);
}

static struct bound bound_of_ring(const struct check *check, enum backend backend,
                                  size_t ranks_each)
{
    const struct result ring = {.collective = COLLECTIVE_ALL_REDUCE, .backend = backend};
    struct shape shape = {(double)check->host_count, (double)(check->host_count * ranks_each),
                          ranks_each};
    return bound_of(check, &ring, shape, false);
}

bool expectation_can_fail(const struct check *check, enum backend backend, size_t ranks_each)
{
    struct bound bound = bound_of_ring(check, backend, ranks_each);
    return bound.busbw > 0 && models[bound.link.kind].failure > 0;
}

char *expectation_shortfall(const struct check *check, enum backend backend, size_t ranks_each,
                            double busbw, enum severity *severity)
{
    const struct result ring = {.collective = COLLECTIVE_ALL_REDUCE, .backend = backend};
    struct bound bound = bound_of_ring(check, backend, ranks_each);
    if (!is_below(&ring, &bound, busbw, models[bound.link.kind].alarm))
        return NULL;
    *severity = error_if(is_below(&ring, &bound, busbw, models[bound.link.kind].failure));
    return xformat("%.0f%% of the %s that %s can give", 100 * busbw / bound.busbw,
                   rate_text(bound.busbw).text, bound.link.name);
}

static void check_peak(const struct check *check, struct result *result, const struct bound *bound,
                       double peak)
{
    const struct link_model *model = &models[bound->link.kind];
    if (!is_below(result, bound, peak, model->alarm) || findings_have_error(check->findings))
        return;
    /* A run's own min_busbw says what is enough for it. */
    bool fails = is_below(result, bound, peak, model->failure) && !(result->min_busbw > 0);
    result->passed &= !fails;
    bool is_alone = check->host_count == 1;
    findings_add(check->findings, error_if(fails), FINDING_BANDWIDTH_LOW,
                 is_alone ? check->hosts[0].name : NULL,
                 is_alone
                     ? "`check` looks for the cause, and `tune` tries NCCL's settings"
                     : "`isolate` names the slow hosts and links, and `check` looks for the cause",
                 "run %s peaked at %s, %.0f%% of the %s that %s can give", result->name,
                 rate_text(peak).text, 100 * peak / bound->busbw, rate_text(bound->busbw).text,
                 result->expected_from);
}

bool result_used_sockets(const struct result *result)
{
    return result->transport && strcasecmp(result->transport, "Socket") == 0;
}

/* Without NCCL's own word, a host that cannot use its ports still tells. */
static void check_transport(const struct check *check, const struct run *run, struct result *result)
{
    if (check->host_count < 2 || result->backend != BACKEND_NCCL ||
        nvlink_joins(check->hosts, check->host_count))
        return;
    bool is_unseen = !result->transport && result->complete;
    if (is_unseen)
        findings_add(check->findings, SEVERITY_UNKNOWN, FINDING_TRANSPORT_UNKNOWN, NULL,
                     "unset NCCL_DEBUG and NCCL_DEBUG_FILE, so that the run keeps NCCL's log",
                     "run %s does not show whether NCCL used RDMA or TCP between the hosts",
                     result->name);
    FOR_EACH_HOST (host, check) {
        bool could_use_rdma = host_uses_rdma(host->facts);
        if (check->cluster->is_lab ||
            !(result_used_sockets(result) || (is_unseen && !could_use_rdma)))
            continue;
        AUTO_FREE char *why = could_use_rdma ? NULL : rdma_why_unused(host->facts);
        AUTO(rdma_ports) ports = rdma_ports_active(host->facts);
        bool is_meant = rdma_is_declined(host, run);
        if (ports.count)
            findings_add(check->findings, error_if(!is_meant), FINDING_SOCKET_FALLBACK, host->name,
                         is_meant ? "take that out of the cluster file to use them"
                         : why    ? "`check` says how to fix that; " SOCKETS_ON_PURPOSE
                                  : "look for NET/IB in the run's nccl.*.log; " SOCKETS_ON_PURPOSE,
                         "NCCL used TCP%s beside active RDMA ports%s%s",
                         is_unseen ? "" : " (\"Using network Socket\")", why ? ": " : "",
                         why ? why : "");
        result->passed &= is_meant || !ports.count;
    }
}

/* On two hosts whose NVSwitches reduce, and whose GPUs all have a way out. */
static bool tree_is_faster(const struct check *check, struct shape shape, const struct bound *ring)
{
    return shape.hosts == 2 && nvls_gain(check, shape.per_host) > 1 &&
           (ring->link.kind == OVER_NVLINK ||
            (ring->link.kind == OVER_RDMA && ring->link.ports >= shape.per_host));
}

static void check_bandwidth(const struct check *check, struct result *result)
{
    const struct row *peak_row = result_peak(result);
    const char *collective = result_collective(result);
    if (!peak_row || !check->host_count || result->ranks < 2 ||
        (size_t)result->ranks < check->host_count || !collective ||
        name_index(collective_names, collective) < 0)
        return;
    double peak = peak_row->out_of_place.busbw;
    struct shape shape = {(double)check->host_count, result->ranks,
                          ((size_t)result->ranks + check->host_count - 1) / check->host_count};
    struct bound bound = bound_of(check, result, shape, false);
    /* NCCL does not say which algorithm it took, but a ring cannot pass a ring's bound. */
    bool is_tree = peak > 1.05 * bound.busbw || tree_is_faster(check, shape, &bound);
    if (is_tree && result->collective == COLLECTIVE_ALL_REDUCE && result->backend == BACKEND_NCCL &&
        shape.hosts > 1 && shape.per_host > 1)
        bound = bound_of(check, result, shape, true);
    if (!(bound.busbw > 0) || peak > BEYOND_THE_MODEL * bound.busbw)
        return;
    bool is_telling = reaches_the_peak(result, &bound);
    if (!is_telling && peak < bound.busbw / 2) {
        if (result->passed && models[bound.link.kind].failure > 0 && !(result->min_busbw > 0))
            findings_add(check->findings, SEVERITY_UNKNOWN, FINDING_BANDWIDTH_UNKNOWN, NULL,
                         "measure larger sizes, or give the run a min_busbw",
                         "the sizes of run %s are too small to compare with what %s can give",
                         result->name, bound.link.name);
        return;
    }
    result->expected_busbw = bound.busbw;
    free(result->expected_from);
    result->expected_from = xformat("%s%s", bound.link.name, bound.manner);
    if (is_telling && result->complete)
        check_peak(check, result, &bound, peak);
}

void expectation_check_imported(const char *gpu_name, struct result *result,
                                struct findings *findings)
{
    const struct row *peak = result_peak(result);
    const char *collective = result_collective(result);
    if (!result->passed || result->hosts.count != 1 || !peak || !collective ||
        name_index(collective_names, collective) < 0)
        return;
    struct bound bound = {.link = link_rate_of_board(gpu_name, (size_t)result->ranks)};
    bound.busbw = models[OVER_NVLINK].efficiency * bound.link.rate;
    if (!is_below(result, &bound, peak->out_of_place.busbw, models[OVER_NVLINK].failure) ||
        !reaches_the_peak(result, &bound))
        return;
    result->passed = false;
    result->expected_busbw = bound.busbw;
    result->expected_from = xstrdup(bound.link.name);
    findings_add(findings, SEVERITY_ERROR, FINDING_BANDWIDTH_LOW, result->hosts.items[0],
                 "look at `nvidia-smi nvlink -s` there, and for NCCL_P2P_DISABLE",
                 "%s peaked at %s, %.0f%% of the %s that the NVLink of %d × %s can give",
                 result->source, rate_text(peak->out_of_place.busbw).text,
                 100 * peak->out_of_place.busbw / bound.busbw, rate_text(bound.busbw).text,
                 result->ranks, gpu_name);
}

/* A run makes no checks, and with one rail of eight dead it would still come near its bound. */
static void check_network(const struct check *check, const struct run *run, struct result *result)
{
    if (!run || check->host_count < 2 || result->backend != BACKEND_NCCL ||
        nvlink_joins(check->hosts, check->host_count))
        return;
    struct run alone = *run;
    struct cluster cluster = *check->cluster;
    cluster.runs = &alone;
    cluster.run_count = 1;
    AUTO(findings) found = {0};
    const struct check own = {&cluster, check->hosts, check->host_count, .findings = &found};
    check_own_rails(&own);
    FOR_EACH_HOST (host, &own)
        check_cloud_network(host);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].severity == SEVERITY_ERROR)
            findings_copy(check->findings, &found.items[i]);
    result->passed &= !findings_have_error(&found);
}

void expectation_check(const struct check *check, struct result *result)
{
    const struct run *run = run_of(check, result);
    AUTO(run_view) view = run_view_make(check, run);
    check_transport(&view.check, run, result);
    check_tcp_rates(&view.check, result->backend);
    check_bandwidth(&view.check, result);
    check_network(&view.check, run, result);
}
