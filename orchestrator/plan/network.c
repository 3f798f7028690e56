#include "plan/network.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"

enum {
    MAX_PLANS = 8
};

static bool is_allowed(const struct network_member *member, const struct address *address)
{
    return !member->interface || address_matches(address, member->interface);
}

static bool carries_ssh(const struct network_member *member, const struct address *address)
{
    return strcmp(address->text, member->facts->ssh_address) == 0;
}

static uint64_t score(const struct network_member *member, const struct address *address)
{
    return (uint64_t)standing_of(address) << 40 | (uint64_t)address->megabits << 1 |
           carries_ssh(member, address);
}

/* The member's best address; inside the subnet of `like`, if that is given. */
static const struct address *pick(const struct network_member *member, const struct address *like,
                                  bool prefer_ssh)
{
    const struct address *best = NULL;
    for (size_t i = 0; i < member->facts->address_count; i++) {
        const struct address *address = &member->facts->addresses[i];
        if (!is_allowed(member, address) ||
            (like && !in_subnet(address->value, like->value, like->bits)))
            continue;
        if (prefer_ssh && carries_ssh(member, address) && standing_of(address) != STANDING_LOOPBACK)
            return address;
        if (!best || score(member, address) > score(member, best))
            best = address;
    }
    return best;
}

bool network_member_has_address(const struct network_member *member)
{
    return pick(member, NULL, false);
}

struct planner {
    const struct network_member *members;
    size_t member_count;
    struct network_plan *plans;
    size_t plan_count;
};

static void consider(struct planner *planner, const struct address *like, bool prefer_ssh)
{
    size_t count = planner->member_count;
    struct network_plan plan = {xcalloc(count, sizeof(*plan.addresses)), true};
    bool usable = planner->plan_count < MAX_PLANS;
    for (size_t i = 0; i < count && usable; i++) {
        plan.addresses[i] = pick(&planner->members[i], like, prefer_ssh);
        usable = plan.addresses[i];
        plan.is_one_subnet &=
            usable &&
            in_subnet(plan.addresses[i]->value, plan.addresses[0]->value, plan.addresses[0]->bits);
    }
    for (size_t i = 0; i < planner->plan_count && usable; i++)
        usable = memcmp(planner->plans[i].addresses, plan.addresses,
                        count * sizeof(*plan.addresses)) != 0;
    if (usable)
        *APPEND(planner->plans, planner->plan_count) = plan;
    else
        free(plan.addresses);
}

static int compare_addresses(const void *left, const void *right, void *member)
{
    uint64_t first = score(member, *(const struct address *const *)left);
    uint64_t second = score(member, *(const struct address *const *)right);
    return (first < second) - (first > second);
}

static void consider_subnets(struct planner *planner, enum standing standing)
{
    struct network_member first = planner->members[0];
    size_t count = first.facts->address_count;
    AUTO_FREE const struct address **ranked = xcalloc(count, sizeof(*ranked));
    for (size_t i = 0; i < count; i++)
        ranked[i] = &first.facts->addresses[i];
    qsort_r(ranked, count, sizeof(*ranked), compare_addresses, &first);
    for (size_t i = 0; i < count; i++)
        if (standing_of(ranked[i]) == standing)
            consider(planner, ranked[i], false);
}

/* Several sshds on one machine's loopback, as in the lab without namespaces. */
static bool share_a_machine(const struct network_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!text_starts_with(members[i].facts->ssh_address, "127.") ||
            strcmp(members[i].facts->hostname, members[0].facts->hostname) != 0)
            return false;
    return count > 1;
}

struct network_plan *network_plans(const struct network_member *members, size_t member_count,
                                   size_t *plan_count)
{
    struct planner planner = {members, member_count, NULL, 0};
    if (share_a_machine(members, member_count))
        consider_subnets(&planner, STANDING_LOOPBACK);
    consider_subnets(&planner, STANDING_REAL);
    /* Routed networks: clouds give each host a subnet of its own. */
    consider(&planner, NULL, false);
    consider(&planner, NULL, true);
    consider_subnets(&planner, STANDING_VIRTUAL);
    *plan_count = planner.plan_count;
    return planner.plans;
}

void network_plans_free(struct network_plan *plans, size_t plan_count)
{
    for (size_t i = 0; i < plan_count; i++)
        free(plans[i].addresses);
    free(plans);
}
