#include "plan/network.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/machine.h"
#include "hardware/roles.h"

enum {
    MAX_PLANS = 12 /* eight equal NICs, and those around them */
};

/* A member, with the interfaces that it had better use than its faster ones. */
struct chooser {
    const struct network_member *member;
    struct string_list front_end;
};

static bool is_wire(const struct facts *facts, const char *interface)
{
    const char *kind = fact_text_or(facts, "", "net/%s/kind", interface);
    return strcmp(kind, "physical") == 0 || strcmp(kind, "bond") == 0 || strcmp(kind, "vlan") == 0;
}

static bool is_on_fabric(const struct facts *facts, const struct port_roles *roles,
                         const char *interface)
{
    for (size_t i = 0; i < roles->rails.count; i++)
        if (port_has_interface(facts, &roles->rails.items[i], interface))
            return true;
    for (size_t i = 0; i < roles->aside.count; i++) {
        const struct rdma_port *port = &roles->aside.items[i];
        bool is_function = port->pci && fact_text(facts, "pci/%s/parent", port->pci);
        if ((port->layer == LINK_INFINIBAND || is_function) &&
            port_has_interface(facts, port, interface))
            return true;
    }
    return false;
}

/*
 * Where rails carry the data, sockets stay off them, as vendors have it: a job then starts, and can
 * be looked at, whatever becomes of a rail. A Spark's other network may be Wi-Fi.
 */
static struct string_list front_end_of(const struct facts *facts)
{
    struct string_list interfaces = {0};
    AUTO(port_roles) roles = port_roles_of(facts);
    if (!roles.rails.count || rdma_disabled_by(facts) || gpu_is_gb10(facts))
        return interfaces;
    for (size_t i = 0; i < facts->address_count; i++) {
        const char *name = facts->addresses[i].interface;
        if ((is_wire(facts, name) || fact_is(facts, "bridge", "net/%s/kind", name)) &&
            !is_on_fabric(facts, &roles, name))
            string_list_add(&interfaces, name);
    }
    return interfaces;
}

static bool is_allowed(const struct network_member *member, const struct address *address)
{
    return !member->interface || address_matches(address, member->interface);
}

static bool carries_ssh(const struct network_member *member, const struct address *address)
{
    return strcmp(address->text, member->facts->ssh_address) == 0;
}

static uint64_t score(const struct chooser *chooser, const struct address *address)
{
    return (uint64_t)standing_of(address) << 41 |
           (uint64_t)string_list_contains(&chooser->front_end, address->interface) << 40 |
           (uint64_t)address->megabits << 1 | carries_ssh(chooser->member, address);
}

/* The member's best address; inside the subnet of `like`, if that is given. */
static const struct address *pick(const struct chooser *chooser, const struct address *like,
                                  bool prefer_ssh)
{
    const struct network_member *member = chooser->member;
    const struct address *best = NULL;
    for (size_t i = 0; i < member->facts->address_count; i++) {
        const struct address *address = &member->facts->addresses[i];
        if (!is_allowed(member, address) ||
            (like && !in_subnet(address->value, like->value, like->bits)))
            continue;
        if (prefer_ssh && carries_ssh(member, address) && standing_of(address) != STANDING_LOOPBACK)
            return address;
        if (!best || score(chooser, address) > score(chooser, best))
            best = address;
    }
    return best;
}

bool network_member_has_address(const struct network_member *member)
{
    return pick(&(struct chooser){.member = member}, NULL, false);
}

struct planner {
    struct chooser *choosers;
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
        plan.addresses[i] = pick(&planner->choosers[i], like, prefer_ssh);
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

static int compare_addresses(const void *left, const void *right, void *chooser)
{
    uint64_t first = score(chooser, *(const struct address *const *)left);
    uint64_t second = score(chooser, *(const struct address *const *)right);
    return (first < second) - (first > second);
}

static void consider_subnets(struct planner *planner, enum standing standing)
{
    const struct facts *first = planner->choosers->member->facts;
    size_t count = first->address_count;
    AUTO_FREE const struct address **ranked = xcalloc(count, sizeof(*ranked));
    for (size_t i = 0; i < count; i++)
        ranked[i] = &first->addresses[i];
    qsort_r(ranked, count, sizeof(*ranked), compare_addresses, planner->choosers);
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
    AUTO_FREE struct chooser *choosers = xcalloc(member_count, sizeof(*choosers));
    for (size_t i = 0; i < member_count; i++)
        choosers[i] = (struct chooser){&members[i], front_end_of(members[i].facts)};
    struct planner planner = {choosers, member_count, NULL, 0};
    if (share_a_machine(members, member_count))
        consider_subnets(&planner, STANDING_LOOPBACK);
    consider_subnets(&planner, STANDING_REAL);
    /* Routed networks: clouds give each host a subnet of its own. */
    consider(&planner, NULL, false);
    consider(&planner, NULL, true);
    consider_subnets(&planner, STANDING_VIRTUAL);
    for (size_t i = 0; i < member_count; i++)
        string_list_release(&choosers[i].front_end);
    *plan_count = planner.plan_count;
    return planner.plans;
}

static bool sockets_carry_the_data(const struct facts *facts)
{
    AUTO(rdma_ports) active = rdma_ports_active(facts);
    return facts->has_gpu &&
           (rdma_disabled_by(facts) || (!active.count && !cloud_network_of(facts).fabric));
}

bool network_plans_are_twins(const struct network_member *members, size_t member_count,
                             const struct network_plan *one, const struct network_plan *other)
{
    bool are_twins = member_count > 1 && one->is_one_subnet && other->is_one_subnet;
    for (size_t i = 0; i < member_count && are_twins; i++) {
        const struct address *first = one->addresses[i];
        const struct address *second = other->addresses[i];
        are_twins = first->megabits && first->megabits == second->megabits &&
                    address_leads_out(second) && is_wire(members[i].facts, first->interface) &&
                    is_wire(members[i].facts, second->interface) &&
                    sockets_carry_the_data(members[i].facts);
    }
    return are_twins;
}

void network_plans_free(struct network_plan *plans, size_t plan_count)
{
    for (size_t i = 0; i < plan_count; i++)
        free(plans[i].addresses);
    free(plans);
}
