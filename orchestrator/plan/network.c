#include "plan/network.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

enum {
    MAX_PLANS = 8
};

/* Higher is likelier to be the network that the user pays for. */
enum standing {
    STANDING_LOOPBACK,
    STANDING_VIRTUAL,
    STANDING_REAL,
};

static const char *const virtual_names[] = {
    "docker", "virbr", "br-", "veth",   "cni",    "flannel",   "cali",
    "cilium", "lxc",   "lxd", "podman", "kube",   "nodelocal", "tailscale",
    "tun",    "wg",    "usb", "idrac",  "tmfifo",
};

static uint32_t mask_of(unsigned bits)
{
    return bits ? ~(uint32_t)0 << (32 - bits) : 0;
}

static bool in_subnet(uint32_t value, uint32_t subnet, unsigned bits)
{
    return ((value ^ subnet) & mask_of(bits)) == 0;
}

char *address_subnet(const struct address *address)
{
    uint32_t subnet = address->value & mask_of(address->bits);
    return xformat("%u.%u.%u.%u/%u", subnet >> 24, subnet >> 16 & 255, subnet >> 8 & 255,
                   subnet & 255, address->bits);
}

bool address_matches(const struct address *address, const char *choice)
{
    const char *slash = strchr(choice, '/');
    if (!slash)
        return strcmp(choice, address->interface) == 0;
    char *base = xstrndup(choice, (size_t)(slash - choice));
    struct in_addr subnet;
    uint64_t bits;
    bool inside = inet_pton(AF_INET, base, &subnet) == 1 && text_to_number(slash + 1, 32, &bits) &&
                  in_subnet(address->value, ntohl(subnet.s_addr), (unsigned)bits);
    free(base);
    return inside;
}

static bool is_allowed(const struct network_member *member, const struct address *address)
{
    return !member->interface || address_matches(address, member->interface);
}

static enum standing standing_of(const struct address *address)
{
    if (in_subnet(address->value, INADDR_LOOPBACK, 8))
        return STANDING_LOOPBACK;
    for (size_t i = 0; i < COUNT_OF(virtual_names); i++)
        if (text_starts_with(address->interface, virtual_names[i]))
            return STANDING_VIRTUAL;
    return in_subnet(address->value, 0xa9fe0000, 16) ? STANDING_VIRTUAL : STANDING_REAL;
}

bool address_leads_out(const struct address *address)
{
    return standing_of(address) == STANDING_REAL;
}

char *interface_command(const char *interface, const char *setting_format, ...)
{
    va_list args;
    va_start(args, setting_format);
    char *setting = xvformat(setting_format, args);
    va_end(args);
    struct buffer command = {0};
    buffer_append_text(&command, "sudo ip link set dev ");
    shell_quote(&command, interface);
    buffer_printf(&command, " %s", setting);
    free(setting);
    return buffer_take(&command);
}

const struct address *interface_address(const struct facts *facts, const char *interface)
{
    for (size_t i = 0; i < facts->address_count && interface; i++)
        if (strcmp(facts->addresses[i].interface, interface) == 0)
            return &facts->addresses[i];
    return NULL;
}

char *interface_names(const struct facts *facts)
{
    struct string_list present = {0};
    for (size_t i = 0; i < facts->address_count; i++)
        if (!string_list_contains(&present, facts->addresses[i].interface))
            string_list_add(&present, facts->addresses[i].interface);
    char *names = string_list_join(&present, ", ");
    string_list_release(&present);
    return names;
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
    const struct address **ranked = xcalloc(count, sizeof(*ranked));
    for (size_t i = 0; i < count; i++)
        ranked[i] = &first.facts->addresses[i];
    qsort_r(ranked, count, sizeof(*ranked), compare_addresses, &first);
    for (size_t i = 0; i < count; i++)
        if (standing_of(ranked[i]) == standing)
            consider(planner, ranked[i], false);
    free(ranked);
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
