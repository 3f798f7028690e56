/* The relay's planner, on a simulated network where each link has a rate in each direction. */
#include "unit.h"

#include "common/memory.h"
#include "plan/relay.h"

enum {
    HOSTS = 16,
    SIZE = 100, /* at a rate of 5, one copy takes 20 s */
};

#define MEGA 1e6

struct network {
    double in[HOSTS];
    double out[HOSTS];
    bool refuses[HOSTS];
    double pauses_at[HOSTS]; /* for a second and a half; 0: never */
    double position[HOSTS];
    double finished[HOSTS];
    double controller_sent;
    struct relay *relay;
};

static struct network healthy_network(void)
{
    struct network network = {.relay = relay_create(HOSTS)};
    for (size_t i = 0; i < HOSTS; i++) {
        network.in[i] = network.out[i] = 5;
        relay_progress(network.relay, i, (uint64_t)(SIZE * MEGA), 0);
        relay_join(network.relay, i, RELAY_IN_CHAIN, 0);
    }
    return network;
}

/* An uplink is shared evenly among the hosts that are fetching through it. */
static double share_of(const struct network *network, size_t upstream)
{
    int sharers = 0;
    for (size_t i = 0; i < HOSTS; i++)
        sharers += network->finished[i] == 0 && relay_upstream(network->relay, i) == upstream;
    return (upstream == RELAY_CONTROLLER ? 5 : network->out[upstream]) / sharers;
}

static void step(struct network *network, size_t host, double seconds, double now)
{
    size_t upstream = relay_upstream(network->relay, host);
    if (upstream != RELAY_CONTROLLER && network->refuses[upstream]) {
        relay_stalled(network->relay, host, now);
        return;
    }
    double pause = network->pauses_at[host];
    if (pause > 0 && now >= pause && now < pause + 1.5)
        return;
    double rate = share_of(network, upstream);
    double moved = (network->in[host] < rate ? network->in[host] : rate) * seconds;
    double waiting = (upstream == RELAY_CONTROLLER ? SIZE : network->position[upstream]) -
                     network->position[host];
    moved = waiting < 0 ? 0 : waiting < moved ? waiting : moved;
    network->position[host] += moved;
    network->controller_sent += upstream == RELAY_CONTROLLER ? moved : 0;
    if (network->position[host] > SIZE - 1e-9) {
        network->position[host] = SIZE;
        network->finished[host] = now;
    }
}

static bool all_finished(const struct network *network)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (network->finished[i] == 0)
            return false;
    return true;
}

static void simulate(struct network *network)
{
    for (int tick = 1; tick < 40000 && !all_finished(network); tick++) {
        double now = tick / 100.0;
        for (size_t i = 0; i < HOSTS; i++) {
            if (network->finished[i] == 0)
                step(network, i, 0.01, now);
            /* Hosts report five times a second, and not at the same moment. */
            if ((size_t)tick % 20 == i * 7 % 20 || network->finished[i] > 0)
                relay_progress(network->relay, i, (uint64_t)((SIZE - network->position[i]) * MEGA),
                               (uint64_t)(network->position[i] * MEGA));
        }
        if (tick % 10 == 0)
            relay_review(network->relay, now);
    }
}

/* The hosts outside `slow` are hardly held back, and exactly those inside it are named. */
static void assert_went_round(struct network *network, unsigned slow, double seconds)
{
    simulate(network);
    for (size_t i = 0; i < HOSTS; i++) {
        struct relay_verdict verdict;
        bool is_slow = slow >> i & 1;
        bool is_named = relay_was_slow(network->relay, i, &verdict);
        if (network->finished[i] == 0 || is_named != is_slow ||
            (!is_slow && network->finished[i] > seconds))
            fail_msg("with slow hosts %#x, host %zu took %.1f s and is %snamed", slow, i,
                     network->finished[i], is_named ? "" : "not ");
    }
    assert_in_range(network->controller_sent, SIZE - 1, SIZE * 1.05);
    relay_destroy(network->relay);
}

static void a_healthy_chain_takes_the_time_of_one_copy(UNUSED void **state)
{
    struct network network = healthy_network();
    assert_went_round(&network, 0, 20.5);
}

static void a_slow_host_anywhere_is_gone_round(UNUSED void **state)
{
    for (size_t slow = 0; slow < HOSTS; slow++) {
        struct network network = healthy_network();
        network.in[slow] = network.out[slow] = 1;
        assert_went_round(&network, 1U << slow, 25);
    }
}

static void a_host_that_only_sends_slowly_is_gone_round(UNUSED void **state)
{
    for (size_t slow = 0; slow < HOSTS - 3; slow++) {
        struct network network = healthy_network();
        network.out[slow] = 1;
        assert_went_round(&network, 1U << slow, 26);
    }
}

static void two_slow_hosts_are_gone_round(UNUSED void **state)
{
    for (size_t one = 1; one < HOSTS; one++) {
        for (size_t other = one + 1; other < HOSTS; other++) {
            struct network network = healthy_network();
            network.in[one] = network.out[one] = network.in[other] = network.out[other] = 1;
            assert_went_round(&network, 1U << one | 1U << other, 32);
        }
    }
}

static void hosts_that_pause_once_are_not_named(UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct network network = healthy_network();
        uint64_t random = seed;
        for (int i = 0; i < 3; i++)
            network.pauses_at[random_below(&random, HOSTS)] =
                2 + 5 * i + (double)random_below(&random, 100) / 100;
        assert_went_round(&network, 0, 26);
    }
}

static void a_host_that_takes_no_connections_costs_nothing(UNUSED void **state)
{
    for (size_t shut = 0; shut < HOSTS; shut++) {
        struct network network = healthy_network();
        network.refuses[shut] = true;
        assert_went_round(&network, 0, 21);
    }
}

static void hosts_that_reach_no_peer_are_fed_straight(UNUSED void **state)
{
    struct network network = healthy_network();
    for (size_t i = 0; i < HOSTS; i++)
        network.refuses[i] = true;
    simulate(&network);
    for (size_t i = 0; i < HOSTS; i++) {
        assert_true(network.finished[i] > 0);
        assert_true(relay_upstream(network.relay, i) == RELAY_CONTROLLER);
    }
    relay_destroy(network.relay);
}

static void the_chain_closes_over_a_host_that_leaves(UNUSED void **state)
{
    struct network network = healthy_network();
    relay_leave(network.relay, 0, 1);
    relay_leave(network.relay, 5, 1);
    assert_true(relay_upstream(network.relay, 1) == RELAY_CONTROLLER);
    assert_int_equal(relay_upstream(network.relay, 6), 4);
    relay_destroy(network.relay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_chain_takes_the_time_of_one_copy),
        cmocka_unit_test(a_slow_host_anywhere_is_gone_round),
        cmocka_unit_test(a_host_that_only_sends_slowly_is_gone_round),
        cmocka_unit_test(two_slow_hosts_are_gone_round),
        cmocka_unit_test(hosts_that_pause_once_are_not_named),
        cmocka_unit_test(a_host_that_takes_no_connections_costs_nothing),
        cmocka_unit_test(hosts_that_reach_no_peer_are_fed_straight),
        cmocka_unit_test(the_chain_closes_over_a_host_that_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
