#include <stdlib.h>

#include "analysis/isolate_summary.h"
#include "simulation.h"
#include "unit.h"

#define HEADING " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
#define ROW(average) " 1048576    23000            0.00               " average " \t\t   0.023\n"

enum {
    HOSTS = 6
};

struct cluster_of_six {
    struct simulation simulation;
    enum backend backend;
    struct host host;
    struct facts facts[HOSTS];
    struct facts later[HOSTS];
};

static void assert_perftest_says(const char *out, const char *in, const char *expected)
{
    struct suspect_details details = {0};
    struct rail rail = {.ports = {{.device = "mlx5_3"}}, .enough_gigabits = 170};
    suspect_details_add_perftest(&details, &rail, (const char *const[]){out, in});
    assert_contains(details.evidence.items[0], expected);
    string_list_release(&details.evidence);
}

static void perftest_tells_the_fabric_from_nccl(UNUSED void **state)
{
    const char *healthy = " Mtu : 4096[B]\n" HEADING "Conflicting CPU frequency values detected: "
                          "1200.0 != 3000.0.\n" ROW("196.31") "-------\n";
    assert_perftest_says(healthy, healthy,
                         "sends 196.3 Gb/s and receives 196.3, so the fabric is healthy");
    assert_perftest_says(healthy, HEADING ROW("98.10"),
                         "receives 98.1, so the NIC or the fabric is slow");
    assert_perftest_says(healthy, HEADING " Failed status 12: wr_id 0 \033[2Jsyndrom 0x81\n",
                         "no figure on mlx5_3 (Failed status 12: wr_id 0 syndrom 0x81)");
    assert_perftest_says("", healthy, "no figure on mlx5_3 (it hung)");
}

/* Runs the search, compares its findings as text, and releases it all. */
static void assert_findings(struct cluster_of_six *cluster, const char *expected)
{
    static const char *const names[HOSTS] = {"n0", "n1", "n2", "n3", "n4", "n5"};
    struct checked_host hosts[HOSTS];
    for (size_t i = 0; i < HOSTS; i++)
        hosts[i] = (struct checked_host){names[i], &cluster->host, &cluster->facts[i], "eth0"};
    struct string_list bus_ids[HOSTS] = {0};
    cluster->simulation.noise = 0;
    simulation_run(&cluster->simulation);
    struct isolate_summary summary = {&cluster->simulation.state,
                                      &cluster->simulation.conclusion,
                                      cluster->backend,
                                      hosts,
                                      .later_facts = cluster->later,
                                      .bus_ids = bus_ids};
    struct findings findings = {0};
    struct buffer text = {0};
    isolate_summary_gather(&summary);
    isolate_summary_add_findings(&summary, &findings);
    for (size_t i = 0; i < findings.count; i++) {
        char *list = string_list_join(&findings.items[i].hosts, ",");
        buffer_printf(&text, "%s %s %s: %s\n", severity_name(findings.items[i].severity),
                      finding_name(&findings.items[i]), list, findings.items[i].message);
        free(list);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_release(&text);
    findings_release(&findings);
    isolate_summary_release(&summary);
    simulation_release(&cluster->simulation);
    for (size_t i = 0; i < HOSTS; i++) {
        facts_release(&cluster->facts[i]);
        facts_release(&cluster->later[i]);
    }
}

static struct cluster_of_six with_links(const char *megabits)
{
    struct cluster_of_six cluster = {simulation_create(HOSTS, 1, 1), .backend = BACKEND_HOST};
    for (size_t i = 0; i < HOSTS; i++) {
        fact_set(&cluster.facts[i], "net/eth0/megabits", megabits);
        fact_set(&cluster.facts[i], "net/eth0/kind", "physical");
    }
    return cluster;
}

static void a_slow_host_comes_with_its_rate_and_counters(UNUSED void **state)
{
    struct cluster_of_six cluster = with_links("10000");
    cluster.simulation.faults[4] = FAULT_SLOW;
    fact_set(&cluster.facts[4], "net/eth0/megabits", "5000");
    fact_set(&cluster.facts[4], "net/eth0/counters/rx_errors", "10");
    fact_set(&cluster.later[4], "net/eth0/counters/rx_errors", "17");
    fact_set(&cluster.facts[4], "net/eth0/counters/tx_errors", "3");
    fact_set(&cluster.later[4], "net/eth0/counters/tx_errors", "3");
    assert_findings(&cluster,
                    "error slow-host n4: with healthy partners it gets 700 MB/s, 70% of the "
                    "others' 1 GB/s; eth0 links at 5 Gb/s where a healthy host has 10; eth0's "
                    "rx_errors rose by 7 during the search\n");
}

static void a_host_alone_on_its_switch_may_have_a_slow_uplink(UNUSED void **state)
{
    struct cluster_of_six cluster = with_links("10000");
    cluster.simulation.state.hosts[4].switch_id = cluster.simulation.bad_switch = 1;
    assert_findings(&cluster,
                    "error slow-host n4: with healthy partners it gets 700 MB/s, 70% of the "
                    "others' 1 GB/s; no healthy host shares its switch, so the uplink may be the "
                    "cause instead\n");
}

static void lesser_equipment_is_named(UNUSED void **state)
{
    struct cluster_of_six cluster = with_links("10000");
    cluster.backend = BACKEND_NCCL;
    cluster.simulation.faults[4] = FAULT_SLOW;
    for (size_t i = 0; i < HOSTS; i++) {
        cluster.simulation.state.hosts[i].gpus = i == 4 ? 2 : 4;
        fact_set(&cluster.facts[i], "gpu/0/name", i == 4 ? "A100" : "H100");
    }
    assert_findings(&cluster,
                    "error slow-host n4: with healthy partners it gets 700 MB/s, 70% of the "
                    "others' 1 GB/s; it takes part with 2 GPUs where a healthy host has 4; its GPU "
                    "is A100 where a healthy host's is H100\n");
}

static void a_fleet_below_its_links_is_only_a_warning(UNUSED void **state)
{
    struct cluster_of_six cluster = with_links("10000");
    assert_findings(&cluster, "");
    cluster = with_links("100000"); /* at which TCP runs out of CPU */
    assert_findings(&cluster, "");
    cluster = with_links("10000");
    cluster.simulation.disturbed_rounds = ~0U;
    assert_findings(&cluster,
                    "warning bandwidth-low : even the healthy pairs get 500 MB/s, 42% of the "
                    "1.2 GB/s that TCP at 10 Gb/s can give\n");
}

static void a_wrong_value_that_never_returns_is_still_an_error(UNUSED void **state)
{
    struct cluster_of_six cluster = with_links("10000");
    struct isolate_state *search = &cluster.simulation.state;
    assert_true(isolate_plan(search, &cluster.simulation.conclusion));
    for (size_t i = 0; i < search->sample_count; i++) {
        search->samples[i].outcome = i == 1 ? SAMPLE_WRONG : SAMPLE_MEASURED;
        search->samples[i].busbw = 1;
    }
    assert_findings(&cluster, "error wrong-results n2,n3: a collective among these gave wrong "
                              "values, and no one host was shown to be the cause\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perftest_tells_the_fabric_from_nccl),
        cmocka_unit_test(a_slow_host_comes_with_its_rate_and_counters),
        cmocka_unit_test(a_host_alone_on_its_switch_may_have_a_slow_uplink),
        cmocka_unit_test(lesser_equipment_is_named),
        cmocka_unit_test(a_fleet_below_its_links_is_only_a_warning),
        cmocka_unit_test(a_wrong_value_that_never_returns_is_still_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
