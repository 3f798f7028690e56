/*
 * judge-figure RECORDING HOSTS:BUSBW...
 *
 * Judges each as an all_reduce's peak on all GPUs of that many hosts, which are the recording's
 * over and over. Prints a line of JSON for each.
 */
#include <stdio.h>

#include "checks/expectation.h"
#include "model/json.h"
#include "plan/plan.h"
#include "plan/rdma.h"
#include "store/recording.h"

static void judge(const struct recording *recording, const struct facts *planned, size_t count,
                  double busbw)
{
    AUTO_FREE struct checked_host *hosts = xcalloc(count, sizeof(*hosts));
    for (size_t i = 0; i < count; i++) {
        size_t at = i % recording->host_count;
        hosts[i] =
            (struct checked_host){recording->hosts[at].name, &recording->cluster->hosts[at],
                                  &planned[at], .interface = recording->hosts[at].plan.interface};
    }
    int ranks = (int)count * planned->usable_gpus;
    struct row row = {.bytes = 16ULL << 30, .out_of_place.busbw = busbw};
    row.out_of_place.time_us =
        (double)row.bytes * collective_bus_factor(COLLECTIVE_ALL_REDUCE, ranks) / (busbw * 1e3);
    struct result result = {.name = recording->cluster->runs->name,
                            .collective = COLLECTIVE_ALL_REDUCE,
                            .backend = BACKEND_NCCL,
                            .ranks = ranks,
                            .rows = &row,
                            .row_count = 1,
                            .transport = (char *)"IB",
                            .complete = true,
                            .passed = true};
    AUTO(findings) findings = {0};
    expectation_check(&(struct check){recording->cluster, hosts, count, .findings = &findings},
                      &result);
    json_auto_t *answer = json_pack("{s:f, s:s?, s:b, s:o}", "expected", result.expected_busbw,
                                    "from", result.expected_from, "passed", result.passed,
                                    "findings", json_from_findings(&findings));
    json_dumpf(answer, stdout, 0);
    puts("");
    free(result.expected_from);
}

int main(int argc, char **argv)
{
    AUTO(recording) recording = {0};
    struct error error = {.text = "usage: judge-figure RECORDING HOSTS:BUSBW..."};
    if (argc < 2 || recording_load(argv[1], &recording, &error) < 0 || !recording.host_count) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    size_t count = recording.host_count;
    AUTO_FREE const struct facts **facts = xcalloc(count, sizeof(*facts));
    AUTO_FREE struct host_plan **plans = xcalloc(count, sizeof(*plans));
    AUTO_FREE struct facts *planned = xcalloc(count, sizeof(*planned));
    for (size_t i = 0; i < count; i++) {
        facts[i] = &recording.hosts[i].facts;
        plans[i] = &recording.hosts[i].plan;
    }
    plan_rdma(facts, plans, count, false);
    for (size_t i = 0; i < count; i++)
        planned[i] = facts_as_planned(facts[i], plans[i]);
    for (int i = 2; i < argc; i++) {
        char *rest;
        size_t hosts = strtoul(argv[i], &rest, 10);
        judge(&recording, planned, hosts, strtod(rest + 1, NULL));
    }
    for (size_t i = 0; i < count; i++)
        facts_release(&planned[i]);
    return 0;
}
