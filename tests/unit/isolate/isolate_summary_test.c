#include <stdlib.h>

#include "analysis/isolate_summary.h"
#include "simulation.h"
#include "unit.h"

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

/* Runs the search, compares its findings as text, and releases it all. */
static void assert_findings(struct cluster_of_six *cluster, const char *expected)
{
    static const char *const names[HOSTS] = {"n0", "n1", "n2", "n3", "n4", "n5"};
    struct checked_host hosts[HOSTS];
    for (size_t i = 0; i < HOSTS; i++)
        hosts[i] = (struct checked_host){names[i], &cluster->host, &cluster->facts[i],
                                         .interface = "eth0"};
    struct string_list bus_ids[HOSTS] = {0};
    cluster->simulation.noise = 0;
    simulation_run(&cluster->simulation);
    struct isolate_summary summary = {&cluster->simulation.state,
                                      &cluster->simulation.conclusion,
                                      cluster->backend,
                                      hosts,
                                      .later_facts = cluster->later,
                                      .bus_ids = bus_ids,
                                      .cluster = &(struct cluster){0}};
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

/* An x8 card in an x16 slot, behind a switch. Only the slow host has these facts. */
static struct cluster_of_six with_uplink_of(const char *width)
{
    const char *const devices[][3] = {{"root", width, "16"},
                                      {"upstream", width, "16"},
                                      {"downstream", "8", "16"},
                                      {"nic", "8", "8"}};
    struct cluster_of_six cluster = with_links("10000");
    AUTO(buffer) path = {0};
    buffer_append_text(&path, "pci0000:00");
    cluster.simulation.faults[4] = FAULT_SLOW;
    fact_set(&cluster.facts[4], "net/eth0/pci", "nic");
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        buffer_printf(&path, " %s", devices[i][0]);
        const char *const facts[][2] = {
            {"path", path.data}, {"width", devices[i][1]}, {"max_width", devices[i][2]}};
        for (size_t j = 0; j < COUNT_OF(facts); j++) {
            AUTO_FREE char *name = xformat("pci/%s/%s", devices[i][0], facts[j][0]);
            fact_set(&cluster.facts[4], name, facts[j][1]);
        }
    }
    return cluster;
}

static void a_link_is_narrow_only_at_its_lower_end(UNUSED void **state)
{
    struct cluster_of_six cluster = with_uplink_of("16");
    assert_findings(&cluster, "error slow-host n4: with healthy partners it gets 700 MB/s, 70% of "
                              "the others' 1 GB/s\n");
    cluster = with_uplink_of("4");
    assert_findings(&cluster, "error slow-host n4: with healthy partners it gets 700 MB/s, 70% of "
                              "the others' 1 GB/s; the switch above eth0 is on PCIe x4 where x16 "
                              "is possible (upstream)\n");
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
        cmocka_unit_test(a_link_is_narrow_only_at_its_lower_end),
        cmocka_unit_test(a_slow_host_comes_with_its_rate_and_counters),
        cmocka_unit_test(a_host_alone_on_its_switch_may_have_a_slow_uplink),
        cmocka_unit_test(lesser_equipment_is_named),
        cmocka_unit_test(a_fleet_below_its_links_is_only_a_warning),
        cmocka_unit_test(a_wrong_value_that_never_returns_is_still_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
