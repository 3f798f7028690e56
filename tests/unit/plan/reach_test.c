#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "expected_findings.h"
#include "plan/reach.h"

enum {
    MAX_HOSTS = 1000
};

static struct reach_member members[MAX_HOSTS];
static struct address addresses[MAX_HOSTS];
static char names[MAX_HOSTS][8];

static struct reach planned(size_t count, size_t distances)
{
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof(names[i]), "%u", (uint16_t)i);
        addresses[i] = (struct address){"eth0", "10.0.0.x", 0x0a000001 + (uint32_t)i, 16, 0};
        members[i] = (struct reach_member){names[i], &addresses[i], 9000};
    }
    struct reach reach = {.members = members, .member_count = count};
    reach_plan_star(&reach);
    reach_plan_mesh(&reach, distances);
    return reach;
}

/* "FROM>TO", where either may be "*" for any other host. */
static bool is_hit(const struct reach_attempt *attempt, const char *faults)
{
    struct string_list ends = {0};
    text_split(faults, " >", &ends);
    bool hit = false;
    for (size_t i = 0; i + 1 < ends.count; i += 2) {
        bool is_other = attempt->from != attempt->to;
        hit |=
            (*ends.items[i] == '*' ? is_other : !strcmp(ends.items[i], names[attempt->from])) &&
            (*ends.items[i + 1] == '*' ? is_other : !strcmp(ends.items[i + 1], names[attempt->to]));
    }
    string_list_release(&ends);
    return hit;
}

static void assert_blame(struct reach reach, const char *blocked, const char *narrow,
                         const char *expected)
{
    for (size_t i = 0; i < reach.attempt_count; i++) {
        struct reach_attempt *attempt = &reach.attempts[i];
        attempt->was_made = true;
        attempt->failure = is_hit(attempt, blocked) ? xstrdup("no answer") : NULL;
        attempt->lost_full_packet = !attempt->failure && is_hit(attempt, narrow);
    }
    struct findings findings = {0};
    struct buffer shown = {0};
    reach_blame(&reach, NULL, SEVERITY_ERROR, &findings, (bool[MAX_HOSTS]){0});
    for (size_t i = 0; i < findings.count; i++) {
        string_list_sort(&findings.items[i].hosts);
        char *hosts = string_list_join(&findings.items[i].hosts, ",");
        buffer_printf(&shown, "%s%s[%s]", i ? " " : "", finding_name(&findings.items[i]), hosts);
        free(hosts);
        assert_pasteable(findings.items[i].fix);
    }
    assert_string_equal(buffer_text(&shown), expected);
    buffer_release(&shown);
    findings_release(&findings);
    reach_release(&reach);
}

static void small_clusters_try_every_pair_once(UNUSED void **state)
{
    for (size_t count = 1; count <= 66; count++) {
        struct reach reach = planned(count, 32);
        bool *seen = xcalloc(count * count, sizeof(*seen));
        assert_int_equal(reach.attempt_count, count * count);
        for (size_t i = 0; i < reach.attempt_count; i++) {
            size_t pair = reach.attempts[i].from * count + reach.attempts[i].to;
            assert_false(seen[pair]);
            seen[pair] = true;
        }
        free(seen);
        reach_release(&reach);
    }
}

static void large_clusters_try_as_many_for_each_host(UNUSED void **state)
{
    struct reach reach = planned(MAX_HOSTS, 32);
    assert_int_equal(reach.attempt_count, MAX_HOSTS + (MAX_HOSTS - 1) * (2 + 64));
    assert_blame(reach, "*>500 500>*", "", "network-blocked[500]");
}

static void the_blocked_host_is_blamed_and_not_its_peers(UNUSED void **state)
{
    assert_blame(planned(4, 32), "", "", "");
    assert_blame(planned(4, 32), "*>0", "", "network-blocked[0]");
    assert_blame(planned(3, 2), "*>0 0>*", "", "network-blocked[0]");
    assert_blame(planned(9, 2), "0>*", "", "network-blocked[0]");
    assert_blame(planned(4, 32), "2>*", "", "network-blocked[2]");
    assert_blame(planned(4, 32), "2>2", "", "network-blocked[2]");
    assert_blame(planned(6, 32), "*>2 *>4 4>*", "", "network-blocked[2,4]");
    assert_blame(planned(6, 32), "1>3 2>3 4>3", "", "network-blocked[3]");
    assert_blame(planned(2, 32), "0>1", "", "network-blocked[1]");
    assert_blame(planned(2, 32), "0>1 1>0 1>1", "", "network-blocked[1]");
}

static void both_ends_are_named_where_nothing_tells_them_apart(UNUSED void **state)
{
    assert_blame(planned(5, 32), "2>3 3>2", "", "network-blocked[2,3]");
    assert_blame(planned(2, 32), "0>1 1>0", "", "network-blocked[0] network-blocked[1]");
}

static void lost_full_packets_are_a_fault_of_their_own(UNUSED void **state)
{
    assert_blame(planned(4, 32), "*>1", "*>3 3>*", "network-blocked[1] mtu-mismatch[3]");
    assert_blame(planned(3, 32), "", "*>*", "mtu-mismatch[0,1,2]");
}

static void a_shared_address_is_not_taken_for_a_firewall(UNUSED void **state)
{
    struct reach reach = planned(4, 32);
    addresses[3].value = addresses[1].value;
    assert_blame(reach, "*>3 3>1", "", "address-duplicate[1,3]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_clusters_try_every_pair_once),
        cmocka_unit_test(large_clusters_try_as_many_for_each_host),
        cmocka_unit_test(the_blocked_host_is_blamed_and_not_its_peers),
        cmocka_unit_test(both_ends_are_named_where_nothing_tells_them_apart),
        cmocka_unit_test(lost_full_packets_are_a_fault_of_their_own),
        cmocka_unit_test(a_shared_address_is_not_taken_for_a_firewall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
