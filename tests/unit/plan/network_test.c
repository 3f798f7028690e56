#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "plan/network.h"
#include "unit.h"

/* "HOSTNAME SSH_ADDRESS", then "INTERFACE ADDRESS/BITS MEGABITS" for each address. */
static struct facts describe(const char *text)
{
    struct string_list words = {0};
    text_split(text, " /,", &words);
    struct facts facts = {.hostname = xstrdup(words.items[0]),
                          .ssh_address = xstrdup(words.items[1])};
    for (size_t i = 2; i + 3 < words.count; i += 4) {
        struct address *address = APPEND(facts.addresses, facts.address_count);
        snprintf(address->interface, sizeof(address->interface), "%s", words.items[i]);
        snprintf(address->text, sizeof(address->text), "%s", words.items[i + 1]);
        address->value = ntohl(inet_addr(address->text));
        address->bits = (unsigned)strtoul(words.items[i + 2], NULL, 10);
        address->megabits = (unsigned)strtoul(words.items[i + 3], NULL, 10);
    }
    string_list_release(&words);
    return facts;
}

/* Each plan is shown as "FIRST+SECOND", or "FIRST>SECOND" where it needs routing. */
static void assert_plans(const char *first, const char *second, const char *interface,
                         const char *expected)
{
    struct facts facts[] = {describe(first), describe(second)};
    struct network_member members[] = {{&facts[0], interface}, {&facts[1], interface}};
    struct buffer shown = {0};
    size_t count;
    struct network_plan *plans = network_plans(members, 2, &count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&shown, "%s%s%c%s", i ? " " : "", plans[i].addresses[0]->text,
                      plans[i].is_one_subnet ? '+' : '>', plans[i].addresses[1]->text);
    assert_string_equal(buffer_text(&shown), expected);
    assert_int_equal(network_member_has_address(&members[0]) &&
                         network_member_has_address(&members[1]),
                     count > 0);
    network_plans_free(plans, count);
    buffer_release(&shown);
    facts_release(&facts[0]);
    facts_release(&facts[1]);
}

static const char host_a[] = "a 10.0.0.1, lo 127.0.0.1/8 0, docker0 172.17.0.1/16 400000, "
                             "eth0 10.0.0.1/24 1000, ib0 10.9.0.1/16 200000";
static const char host_b[] = "b 10.0.0.2, ib1 10.9.1.2/16 200000, eth0 10.0.0.2/24 1000, "
                             "docker0 172.17.0.1/16 400000, lo 127.0.0.1/8 0";

static void the_fastest_real_network_is_first_and_a_bridge_last(UNUSED void **state)
{
    assert_plans(host_a, host_b, NULL, "10.9.0.1+10.9.1.2 10.0.0.1+10.0.0.2 172.17.0.1+172.17.0.1");
}

static void ssh_decides_between_equal_networks(UNUSED void **state)
{
    assert_plans("a 10.1.0.1, eth0 10.0.0.1/24 0, eth1 10.1.0.1/24 0",
                 "b 10.1.0.2, eth0 10.0.0.2/24 0, eth1 10.1.0.2/24 0", NULL,
                 "10.1.0.1+10.1.0.2 10.0.0.1+10.0.0.2");
}

static void the_users_choice_is_the_only_one(UNUSED void **state)
{
    assert_plans(host_a, host_b, "eth0", "10.0.0.1+10.0.0.2");
    assert_plans(host_a, host_b, "10.9.0.0/16", "10.9.0.1+10.9.1.2");
    assert_plans(host_a, host_b, "ib0", "");
    assert_plans(host_a, host_b, "10.9.0.0/33", "");
}

static void hosts_in_subnets_of_their_own_are_routed(UNUSED void **state)
{
    assert_plans("a 10.0.1.5, ens4 10.0.1.5/32 0, ens5 10.8.1.5/32 100",
                 "b 10.0.2.5, ens4 10.0.2.5/32 0, ens5 10.8.2.5/32 100", NULL,
                 "10.8.1.5>10.8.2.5 10.0.1.5>10.0.2.5");
}

static void loopback_serves_one_machine_but_not_forwarded_ports(UNUSED void **state)
{
    static const char local[] = "a 127.0.0.1, lo 127.0.0.1/8 0, eth0 10.0.0.1/24 0";
    assert_plans(local, local, NULL, "127.0.0.1+127.0.0.1 10.0.0.1+10.0.0.1");
    assert_plans(local, "b 127.0.0.1, lo 127.0.0.1/8 0, eth0 10.0.0.2/24 0", NULL,
                 "10.0.0.1+10.0.0.2");
}

static void a_subnet_drops_the_hosts_bits(UNUSED void **state)
{
    static const char *const expected[] = {"0.0.0.0/0", "10.1.128.0/17", "10.1.255.3/32"};
    static const unsigned bits[] = {0, 17, 32};
    for (size_t i = 0; i < COUNT_OF(bits); i++) {
        char *subnet = address_subnet(&(struct address){.value = 0x0a01ff03, .bits = bits[i]});
        assert_string_equal(subnet, expected[i]);
        free(subnet);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_real_network_is_first_and_a_bridge_last),
        cmocka_unit_test(ssh_decides_between_equal_networks),
        cmocka_unit_test(the_users_choice_is_the_only_one),
        cmocka_unit_test(hosts_in_subnets_of_their_own_are_routed),
        cmocka_unit_test(loopback_serves_one_machine_but_not_forwarded_ports),
        cmocka_unit_test(a_subnet_drops_the_hosts_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
