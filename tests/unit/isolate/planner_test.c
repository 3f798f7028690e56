#include <stdlib.h>

#include "common/buffer.h"
#include "simulation.h"
#include "unit.h"

static void print_list(struct buffer *out, const char *label, const struct index_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%zu", i ? "," : label, list->items[i]);
}

/* Runs it, compares the suspects and doubts as text, and releases it. */
static void assert_concludes(struct simulation *simulation, const char *expected)
{
    static const char *const kinds[] = {"host", "nic", "link"};
    static const char *const causes[] = {"slow", "inside", "uplink", "wrong", "failed", "out"};
    static const char *const doubts[] = {"few ",      "noise ",    "doubt ",  "paths? ",
                                         "uplinks? ", "together ", "broken ", "unfinished "};
    simulation_run(simulation);
    const struct conclusion *conclusion = &simulation->conclusion;
    struct buffer text = {0};
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        const struct suspect *suspect = &conclusion->suspects[i];
        buffer_printf(&text, "%s %s", kinds[suspect->kind], causes[suspect->cause]);
        print_list(&text, " ", &suspect->hosts);
        print_list(&text, " gpu ", &suspect->gpus);
        print_list(&text, " switch ", &suspect->switches);
        buffer_append_text(&text, "; ");
    }
    for (int kind = 0; kind < DOUBT_COUNT; kind++) {
        print_list(&text, doubts[kind], &conclusion->doubts[kind]);
        buffer_append_text(&text, conclusion->doubts[kind].count ? "; " : "");
    }
    buffer_printf(&text, "%zu healthy", conclusion->healthy.count);
    assert_string_equal(buffer_text(&text), expected);
    assert_true(simulation->state.all_pairs || conclusion->rounds <= ISOLATE_ROUNDS);
    buffer_release(&text);
    simulation_release(simulation);
}

static struct simulation with_fault(size_t hosts, int gpus, size_t host, enum fault fault)
{
    struct simulation simulation = simulation_create(hosts, gpus, 1);
    simulation.faults[host] = fault;
    simulation.gpu = 5;
    return simulation;
}

#define assert_finds(hosts, gpus, host, fault, expected)                                           \
    assert_concludes((struct simulation[]){with_fault(hosts, gpus, host, fault)}, expected)

static void rates_meet_their_targets(UNUSED void **state)
{
    static const size_t sizes[] = {4, 5, 8, 13, 64, 231, 4096};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int trials = sizes[i] < 20 ? 1000 : sizes[i] < 1000 ? 200 : 4;
        struct scenario scenario = {sizes[i], i % 2 ? 8 : 1, .noise = 0.02, .loss = 0.15};
        struct score healthy = simulation_score(scenario, trials);
        scenario.most_faults = sizes[i] < 10 ? 1 : sizes[i] / 10;
        struct score faulty = simulation_score(scenario, trials);
        assert_in_range(healthy.false_alarms * 100, 0, trials - 1);
        assert_in_range(faulty.exact * 100, trials * 99, trials * 100);
        assert_in_range(faulty.most_rounds, 3, ISOLATE_ROUNDS);
    }
}

static void wandering_timings_accuse_nobody(UNUSED void **state)
{
    static const double wanders[] = {0.03, 0.1, 0.3};
    for (size_t i = 0; i < 2 * COUNT_OF(wanders); i++) {
        struct scenario scenario = {4, i % 2 ? 8 : 1, .noise = 0.05, .wander = wanders[i / 2]};
        assert_in_range(simulation_score(scenario, 2000).false_alarms, 0, 4);
    }
}

static void a_slow_host_shows_through_wandering_timings(UNUSED void **state)
{
    struct scenario scenario = {4, 1, .noise = 0.05, .loss = 0.6, .most_faults = 1, .wander = 0.1};
    struct score score = simulation_score(scenario, 1000);
    assert_in_range(score.exact, 970, 1000);
    assert_int_equal(score.passed, 0);
}

static void a_tolerant_search_takes_noise_for_no_suspect(UNUSED void **state)
{
    for (enum search_depth depth = SEARCH_TOLERANT; depth <= SEARCH_BRIEF; depth++) {
        for (size_t hosts = 3; hosts <= 5; hosts++) {
            struct scenario scenario = {hosts, 1, .noise = 0.05, .wander = 0.1, .depth = depth};
            struct score score = simulation_score(scenario, 2000);
            scenario.wander = 0.3;
            struct score wild = simulation_score(scenario, 2000);
            assert_int_equal(score.false_alarms, 0);
            assert_in_range(score.inconclusive, 0, depth == SEARCH_BRIEF ? 100 : 500);
            assert_in_range(wild.false_alarms, 0, depth == SEARCH_BRIEF ? 0 : 2);
        }
    }
}

static void a_tolerant_search_names_a_slow_host_also_among_three(UNUSED void **state)
{
    for (enum search_depth depth = SEARCH_TOLERANT; depth <= SEARCH_BRIEF; depth++) {
        for (size_t hosts = 3; hosts <= 5; hosts++) {
            struct scenario steady = {hosts, 1, 0.02, 0.3, .most_faults = 1, .depth = depth};
            struct scenario wandering = {hosts, 1, 0.05, 0.6, 1, .wander = 0.1, .depth = depth};
            struct score score = simulation_score(wandering, 1000);
            assert_int_equal(simulation_score(steady, 1000).exact, 1000);
            assert_in_range(score.exact, 990, 1000);
            assert_int_equal(score.passed, 0);
        }
    }
}

static void only_a_brief_search_lets_a_small_loss_pass(UNUSED void **state)
{
    struct scenario scenario = {8, 1, 0.01, 0.12, .most_faults = 1, .depth = SEARCH_TOLERANT};
    assert_in_range(simulation_score(scenario, 200).exact, 198, 200);
    scenario.depth = SEARCH_BRIEF;
    assert_int_equal(simulation_score(scenario, 200).passed, 200);

    struct simulation simulation = simulation_create(64, 1, 1);
    simulation.state.depth = SEARCH_BRIEF;
    simulation_run(&simulation);
    assert_int_equal(simulation.conclusion.rounds + simulation.conclusion.narrowing_rounds, 1);
    simulation_release(&simulation);
}

static void any_three_slow_hosts_of_twelve_are_named(UNUSED void **state)
{
    struct scenario scenario = {12, 1, .noise = 0.02, .loss = 0.3, .most_faults = 3};
    assert_int_equal(simulation_score(scenario, 1000).exact, 1000);
}

static void every_kind_of_fault_is_named_in_every_place(UNUSED void **state)
{
    static const char *const causes[] = {[FAULT_SLOW] = "slow",
                                         [FAULT_WRONG] = "wrong",
                                         [FAULT_HANGS] = "failed",
                                         [FAULT_CRASHES] = "out"};
    for (size_t hosts = 4; hosts <= 9; hosts++) {
        for (size_t i = 0; i < hosts * COUNT_OF(causes); i++) {
            enum fault fault = (enum fault)(i / hosts);
            if (!causes[fault])
                continue;
            char *expected =
                xformat("host %s %zu; %zu healthy", causes[fault], i % hosts, hosts - 1);
            assert_finds(hosts, 1, i % hosts, fault, expected);
            free(expected);
        }
    }
}

static void a_healthy_cluster_takes_one_round_of_pairs(UNUSED void **state)
{
    struct simulation simulation = simulation_create(64, 8, 1);
    simulation_run(&simulation);
    assert_int_equal(simulation.conclusion.rounds, 2);
    assert_int_equal(simulation.conclusion.narrowing_rounds, 1);
    assert_concludes(&simulation, "64 healthy");
}

static void few_hosts_are_inconclusive(UNUSED void **state)
{
    assert_finds(1, 1, 0, FAULT_NONE, "few 0; 0 healthy");
    assert_finds(1, 8, 0, FAULT_NONE, "few 0; 0 healthy");
    assert_finds(2, 1, 0, FAULT_SLOW, "few 0,1; 0 healthy");
    assert_finds(2, 1, 0, FAULT_WRONG, "doubt 0,1; 0 healthy");
    assert_finds(3, 1, 0, FAULT_NONE, "3 healthy");
    assert_finds(3, 1, 0, FAULT_SLOW, "doubt 0; 2 healthy");
    assert_finds(3, 1, 2, FAULT_SLOW, "doubt 2; 2 healthy");
    assert_finds(2, 8, 1, FAULT_SLOW_INSIDE, "host inside 1 gpu 5; few 0; 0 healthy");
}

static void half_of_four_hosts_can_be_slow(UNUSED void **state)
{
    struct simulation simulation = with_fault(4, 1, 0, FAULT_SLOW);
    simulation.faults[1] = FAULT_SLOW;
    assert_concludes(&simulation, "host slow 0; host slow 1; 2 healthy");
    simulation = with_fault(4, 1, 0, FAULT_SLOW);
    simulation.faults[2] = FAULT_SLOW;
    assert_concludes(&simulation, "host slow 0; host slow 2; 2 healthy");
}

static void a_passing_disturbance_confirms_nothing(UNUSED void **state)
{
    for (size_t hosts = 4; hosts <= 12; hosts++) {
        for (unsigned rounds = 0; rounds < 1U << 9; rounds++) {
            struct simulation simulation = simulation_create(hosts, 1, rounds);
            simulation.unlucky_rounds = 1;
            simulation.disturbed_rounds = rounds << 1;
            simulation_run(&simulation);
            if (simulation.conclusion.suspect_count)
                fail_msg("a suspect among %zu hosts, with the rounds %#x", hosts, rounds << 1);
            simulation_release(&simulation);
        }
    }
}

static void hosts_are_not_called_healthy_where_no_loss_would_show(UNUSED void **state)
{
    int noisy = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct simulation simulation = simulation_create(8, 1, seed);
        simulation.wander = 0.3;
        simulation_run(&simulation);
        noisy +=
            simulation.conclusion.doubts[DOUBT_NOISE].count && !simulation.conclusion.healthy.count;
        simulation_release(&simulation);
    }
    assert_in_range(noisy, 90, 100);
}

static void a_pair_that_failed_once_is_not_called_healthy(UNUSED void **state)
{
    struct simulation simulation = simulation_create(4, 1, 1);
    assert_true(isolate_plan(&simulation.state, &simulation.conclusion));
    simulation.state.samples[0].outcome = SAMPLE_FAILED;
    simulation.state.samples[1].outcome = SAMPLE_MEASURED;
    simulation.state.samples[1].busbw = 1;
    assert_concludes(&simulation, "broken 0,1; 2 healthy");
}

static void a_search_that_gives_up_counts_only_finished_rounds(UNUSED void **state)
{
    struct simulation simulation = simulation_create(4, 1, 1);
    struct isolate_state *search = &simulation.state;
    struct conclusion *conclusion = &simulation.conclusion;
    assert_true(isolate_plan(search, conclusion));
    for (size_t i = 0; i < search->sample_count; i++) {
        search->samples[i].outcome = SAMPLE_MEASURED;
        search->samples[i].busbw = 1;
    }
    assert_true(isolate_plan(search, conclusion));
    search->hosts[2].is_out = true;
    isolate_give_up(search, conclusion);
    assert_int_equal(conclusion->rounds, 1);
    assert_int_equal(conclusion->doubts[DOUBT_UNFINISHED].count, 3);
    assert_true(conclusion->excluded.count == 1 && conclusion->excluded.items[0] == 2);
    simulation_release(&simulation);
}

static void a_fault_is_narrowed_to_its_gpu(UNUSED void **state)
{
    assert_finds(6, 8, 2, FAULT_SLOW_RAIL, "nic slow 2 gpu 5; 5 healthy");
    assert_finds(6, 8, 2, FAULT_SLOW_INSIDE, "host inside 2 gpu 5; 5 healthy");
    assert_finds(6, 8, 2, FAULT_SLOW, "host slow 2; 5 healthy");
    assert_finds(4, 8, 2, FAULT_WRONG, "host wrong 2; 3 healthy");
}

static void rails_that_differ_on_every_host_are_not_at_fault(UNUSED void **state)
{
    struct simulation simulation = with_fault(6, 8, 2, FAULT_SLOW);
    simulation.far_gpus = 4;
    assert_concludes(&simulation, "host slow 2; 5 healthy");
    simulation = with_fault(8, 8, 2, FAULT_SLOW_RAIL);
    simulation.far_gpus = 6;
    simulation.faults[3] = FAULT_SLOW;
    assert_concludes(&simulation, "nic slow 2 gpu 5; host slow 3; 6 healthy");
}

static struct simulation with_path(size_t hosts, size_t one, size_t other)
{
    struct simulation simulation = simulation_create(hosts, 1, 1);
    simulation.bad_path[0] = one;
    simulation.bad_path[1] = other;
    return simulation;
}

static void any_hop_of_the_ring_is_found(UNUSED void **state)
{
    for (size_t hosts = 4; hosts <= 19; hosts += 3) {
        for (size_t i = 0; i < hosts; i++) {
            size_t low = i + 1 < hosts ? i : 0;
            size_t high = i + 1 < hosts ? i + 1 : i;
            struct simulation simulation = with_path(hosts, low, high);
            char *expected = xformat("link slow %zu,%zu; %zu healthy", low, high, hosts - 1);
            assert_concludes(&simulation, expected);
            free(expected);
        }
    }
}

static void a_crowd_that_is_slow_has_no_suspect(UNUSED void **state)
{
    struct simulation simulation = simulation_create(8, 1, 1);
    simulation.crowd = 3;
    assert_concludes(&simulation, "together 0,1,2,3,4,5,6,7; 8 healthy");
    /* On fast links, a thread that sends and receives is slower than one that does either. */
    simulation = simulation_create(8, 1, 1);
    simulation.crowd = 2;
    simulation.state.is_one_way = true;
    assert_concludes(&simulation, "8 healthy");
}

/* As 1 GiB is to 360 GB/s. */
static void a_long_ring_may_be_as_slow_as_its_latency(UNUSED void **state)
{
    struct simulation simulation = simulation_create(128, 8, 1);
    simulation.bytes = 3 << 20;
    assert_concludes(&simulation, "128 healthy");
    simulation = simulation_create(32, 8, 1);
    simulation.bytes = 3 << 20;
    simulation.loss = 0.5;
    simulation.bad_path[0] = 15;
    simulation.bad_path[1] = 16;
    assert_concludes(&simulation, "link slow 15,16; 31 healthy");
}

static void all_pairs_meet_once(UNUSED void **state)
{
    for (size_t hosts = 3; hosts <= 17; hosts++) {
        struct simulation simulation = simulation_create(hosts, 8, 1);
        simulation.state.all_pairs = true;
        simulation_run(&simulation);
        unsigned met[17] = {0};
        for (size_t i = 0; i < simulation.state.sample_count; i++) {
            const struct member *members = simulation.state.samples[i].members;
            assert_false(met[members[0].host] >> members[1].host & 1);
            met[members[0].host] |= 1U << members[1].host;
            met[members[1].host] |= 1U << members[0].host;
        }
        assert_int_equal(simulation.state.sample_count, hosts * (hosts - 1) / 2);
        assert_int_equal(simulation.conclusion.rounds, hosts % 2 ? hosts : hosts - 1);
        simulation_release(&simulation);
    }
    struct simulation simulation = with_path(16, 3, 12);
    simulation.state.all_pairs = true;
    simulation.faults[7] = FAULT_SLOW;
    simulation.faults[9] = FAULT_HANGS;
    assert_concludes(&simulation, "host slow 7; host failed 9; link slow 3,12; 13 healthy");
}

static struct simulation with_switches(size_t count, size_t hosts_each, size_t bad)
{
    struct simulation simulation = simulation_create(count * hosts_each, 1, 1);
    for (size_t i = 0; i < count * hosts_each; i++)
        simulation.state.hosts[i].switch_id = i / hosts_each;
    simulation.bad_switch = bad;
    return simulation;
}

static void assert_recovers(struct simulation simulation, const char *expected)
{
    simulation.heals_at_retest = true;
    assert_concludes(&simulation, expected);
}

static void a_fault_that_is_gone_at_the_retest_is_not_named(UNUSED void **state)
{
    assert_recovers(with_fault(4, 1, 2, FAULT_SLOW), "4 healthy");
    assert_recovers(with_fault(4, 8, 2, FAULT_SLOW_INSIDE), "4 healthy");
    assert_recovers(with_path(4, 0, 1), "4 healthy");
    assert_recovers(with_switches(2, 2, 1), "4 healthy");
    assert_recovers(with_switches(3, 3, 0), "9 healthy");
}

static void a_gpu_that_was_unlucky_is_not_named(UNUSED void **state)
{
    struct simulation simulation = with_fault(6, 8, 2, FAULT_SLOW);
    simulation.has_unlucky_gpu = true;
    assert_concludes(&simulation, "host slow 2; 5 healthy");
    simulation = with_fault(6, 8, 2, FAULT_SLOW_INSIDE);
    simulation.has_unlucky_gpu = true;
    assert_concludes(&simulation, "host inside 2 gpu 5; 5 healthy");
}

static void a_slow_uplink_is_named(UNUSED void **state)
{
    struct simulation simulation = with_switches(2, 2, 1);
    assert_concludes(&simulation, "link uplink 0,1,2,3 switch 0,1; 2 healthy");
    simulation = with_switches(3, 3, 0);
    assert_concludes(&simulation, "link uplink 0,1,2 switch 0; 6 healthy");
    simulation = with_switches(8, 4, 5);
    simulation.faults[2] = FAULT_SLOW;
    assert_concludes(&simulation, "host slow 2; link uplink 20,21,22,23 switch 5; 27 healthy");
    simulation = with_switches(4, 4, 16);
    assert_concludes(&simulation, "16 healthy");
    simulation = with_switches(2, 4, 1);
    simulation.state.all_pairs = true;
    assert_concludes(&simulation, "link uplink 0,1,2,3,4,5,6,7 switch 0,1; 4 healthy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_meet_their_targets),
        cmocka_unit_test(wandering_timings_accuse_nobody),
        cmocka_unit_test(a_slow_host_shows_through_wandering_timings),
        cmocka_unit_test(a_fault_that_is_gone_at_the_retest_is_not_named),
        cmocka_unit_test(a_gpu_that_was_unlucky_is_not_named),
        cmocka_unit_test(a_tolerant_search_takes_noise_for_no_suspect),
        cmocka_unit_test(a_tolerant_search_names_a_slow_host_also_among_three),
        cmocka_unit_test(only_a_brief_search_lets_a_small_loss_pass),
        cmocka_unit_test(any_three_slow_hosts_of_twelve_are_named),
        cmocka_unit_test(every_kind_of_fault_is_named_in_every_place),
        cmocka_unit_test(a_healthy_cluster_takes_one_round_of_pairs),
        cmocka_unit_test(few_hosts_are_inconclusive),
        cmocka_unit_test(half_of_four_hosts_can_be_slow),
        cmocka_unit_test(a_passing_disturbance_confirms_nothing),
        cmocka_unit_test(hosts_are_not_called_healthy_where_no_loss_would_show),
        cmocka_unit_test(a_pair_that_failed_once_is_not_called_healthy),
        cmocka_unit_test(a_search_that_gives_up_counts_only_finished_rounds),
        cmocka_unit_test(a_fault_is_narrowed_to_its_gpu),
        cmocka_unit_test(rails_that_differ_on_every_host_are_not_at_fault),
        cmocka_unit_test(any_hop_of_the_ring_is_found),
        cmocka_unit_test(a_crowd_that_is_slow_has_no_suspect),
        cmocka_unit_test(a_long_ring_may_be_as_slow_as_its_latency),
        cmocka_unit_test(all_pairs_meet_once),
        cmocka_unit_test(a_slow_uplink_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
