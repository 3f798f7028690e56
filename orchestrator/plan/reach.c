#include "plan/reach.h"

#include "plan/network.h"
#include <stdlib.h>

enum {
    NEIGHBOURS = 4
};

static void plan(struct reach *reach, size_t from, size_t to)
{
    *APPEND(reach->attempts, reach->attempt_count) = (struct reach_attempt){.from = from, .to = to};
}

static size_t *list_present(const struct reach *reach, size_t *count)
{
    size_t *present = xcalloc(reach->member_count + 1, sizeof(*present));
    *count = 0;
    for (size_t i = 0; i < reach->member_count; i++)
        if (reach->members[i].address)
            present[(*count)++] = i;
    return present;
}

void reach_plan_star(struct reach *reach)
{
    size_t count;
    AUTO_FREE size_t *present = list_present(reach, &count);
    for (size_t i = 0; i < count; i++)
        plan(reach, present[0], present[i]);
    for (size_t i = 1; i < count; i++) {
        plan(reach, present[i], present[0]);
        plan(reach, present[i], present[i]);
    }
}

/* The nearest, which a ring joins, and then others spread evenly up to the farthest. */
static size_t distance_at(size_t step, size_t steps, size_t farthest)
{
    if (step <= NEIGHBOURS || steps == farthest)
        return step;
    return NEIGHBOURS + (step - NEIGHBOURS) * (farthest - NEIGHBOURS) / (steps - NEIGHBOURS);
}

void reach_plan_mesh(struct reach *reach, size_t distances)
{
    size_t count;
    AUTO_FREE size_t *present = list_present(reach, &count);
    size_t ring = count ? count - 1 : 0;
    size_t steps = distances < ring / 2 ? distances : ring / 2;
    for (size_t i = 0; i < ring; i++) {
        for (size_t step = 1; step <= steps; step++) {
            size_t distance = distance_at(step, steps, ring / 2);
            plan(reach, present[1 + i], present[1 + (i + distance) % ring]);
            if (2 * distance != ring)
                plan(reach, present[1 + i], present[1 + (i + ring - distance) % ring]);
        }
    }
}

size_t reach_failure_count(const struct reach *reach)
{
    size_t count = 0;
    for (size_t i = 0; i < reach->attempt_count; i++)
        count += reach->attempts[i].failure != NULL;
    return count;
}

void reach_release(struct reach *reach)
{
    for (size_t i = 0; i < reach->attempt_count; i++)
        free(reach->attempts[i].failure);
    free(reach->attempts);
    reach->attempts = NULL;
    reach->attempt_count = 0;
}

/* A member's attempts in one direction, with the members that are not yet blamed. */
struct tally {
    size_t made;
    size_t failed;
    const struct reach_attempt *example;
};

struct record {
    struct tally in;
    struct tally out;
    const struct reach_attempt *with_itself; /* if that failed */
    bool is_blamed;
};

struct trial {
    const struct reach *reach;
    const char *setting;
    enum severity severity;
    struct findings *findings;
    bool is_about_packets;
    struct record *records;
    bool *cut_off;
};

static bool has_failed(const struct trial *trial, const struct reach_attempt *attempt)
{
    return trial->is_about_packets ? attempt->lost_full_packet : attempt->failure != NULL;
}

static void count_in(struct tally *tally, const struct reach_attempt *attempt, bool failed)
{
    tally->made++;
    tally->failed += failed;
    if (failed && !tally->example)
        tally->example = attempt;
}

static void recount(struct trial *trial)
{
    for (size_t i = 0; i < trial->reach->member_count; i++)
        trial->records[i] = (struct record){.is_blamed = trial->records[i].is_blamed};
    for (size_t i = 0; i < trial->reach->attempt_count; i++) {
        const struct reach_attempt *attempt = &trial->reach->attempts[i];
        struct record *from = &trial->records[attempt->from];
        struct record *to = &trial->records[attempt->to];
        if (!attempt->was_made || (trial->is_about_packets && attempt->failure) ||
            from->is_blamed || to->is_blamed)
            continue;
        if (from == to) {
            from->with_itself = has_failed(trial, attempt) ? attempt : NULL;
            continue;
        }
        count_in(&from->out, attempt, has_failed(trial, attempt));
        count_in(&to->in, attempt, has_failed(trial, attempt));
    }
}

static char *fix_for(const struct trial *trial, const struct reach_member *member)
{
    /* Any Ethernet carries 1500 bytes, and nearly any tunnel 1280. */
    if (trial->is_about_packets)
        return interface_command(
            member->address->interface,
            "mtu %d # on all hosts; or better, raise the MTU of the switch ports on the way",
            member->mtu > 1500 ? 1500 : 1280);
    AUTO_FREE char *subnet = address_subnet(member->address);
    return xformat(
        "sudo iptables -I INPUT -s %s -j ACCEPT # or the like in your firewall: the hosts "
        "need all TCP ports between them; or name another network in %s",
        subnet, trial->setting ? trial->setting : "[cluster] interface");
}

/* Takes over `what`, which the interface's name will follow. */
static void accuse(struct trial *trial, size_t index, const struct reach_attempt *evidence,
                   char *what)
{
    const struct reach_member *member = &trial->reach->members[index];
    AUTO_FREE char *fix = fix_for(trial, member);
    findings_add(trial->findings, trial->severity,
                 trial->is_about_packets ? FINDING_MTU_MISMATCH : FINDING_NETWORK_BLOCKED,
                 member->host, fix, "%s on %s (%s)%s%s%s", what, member->address->interface,
                 trial->is_about_packets ? "small ones pass" : evidence->failure,
                 trial->setting ? ", which " : "", trial->setting ? trial->setting : "",
                 trial->setting ? " selects" : "");
    trial->records[index].is_blamed = true;
    trial->cut_off[index] |= !trial->is_about_packets;
    free(what);
}

/* Asked only of hosts that were not reached: those of one machine rightly share its address. */
static void blame_duplicates(struct trial *trial)
{
    const struct reach *reach = trial->reach;
    AUTO_FREE char *fix =
        trial->setting
            ? xformat("name another network in %s, or leave it out", trial->setting)
            : xstrdup("give each its own, or name another network in [cluster] interface");
    for (size_t i = 0; i < reach->member_count; i++) {
        const struct address *address = reach->members[i].address;
        if (!address || !trial->records[i].in.failed || trial->records[i].is_blamed)
            continue;
        for (size_t other = 0; other < reach->member_count; other++) {
            const struct address *theirs = reach->members[other].address;
            if (other == i || !theirs || theirs->value != address->value)
                continue;
            const size_t pair[] = {other, i};
            for (size_t side = 0; side < COUNT_OF(pair); side++) {
                if (!trial->records[pair[side]].is_blamed)
                    findings_add(trial->findings, trial->severity, FINDING_ADDRESS_DUPLICATE,
                                 reach->members[pair[side]].host, fix,
                                 "these hosts have the same address, %s, on %s", address->text,
                                 address->interface);
                trial->records[pair[side]].is_blamed = trial->cut_off[pair[side]] = true;
            }
        }
    }
}

static bool always_fails(const struct tally *tally)
{
    return tally->made && tally->failed == tally->made;
}

static void accuse_of_taking_none(struct trial *trial, size_t index)
{
    const struct reach_attempt *example = trial->records[index].in.example;
    if (trial->is_about_packets)
        accuse(trial, index, example,
               xstrdup("full-size packets between it and the others are lost"));
    else if (example->from == trial->reach->attempts[0].from)
        accuse(trial, index, example,
               xformat("%s cannot connect to it", trial->reach->members[example->from].host));
    else
        accuse(trial, index, example, xstrdup("it takes no connections"));
}

static void blame_self_blocked(struct trial *trial)
{
    for (size_t i = 0; i < trial->reach->member_count; i++) {
        const struct record *record = &trial->records[i];
        if (record->with_itself && always_fails(&record->in))
            accuse_of_taking_none(trial, i);
        else if (record->with_itself)
            accuse(trial, i, record->with_itself, xstrdup("it cannot connect to itself"));
    }
}

static void blame_shut(struct trial *trial)
{
    for (size_t i = 0; i < trial->reach->member_count; i++)
        if (always_fails(&trial->records[i].in))
            accuse_of_taking_none(trial, i);
}

static void blame_mute(struct trial *trial)
{
    for (size_t i = 0; i < trial->reach->member_count; i++)
        if (always_fails(&trial->records[i].out))
            accuse(trial, i, trial->records[i].out.example,
                   xstrdup(trial->is_about_packets
                               ? "full-size packets between it and the others are lost"
                               : "it can connect to no other host"));
}

static size_t failures_of(const struct trial *trial, size_t index)
{
    return trial->records[index].in.failed + trial->records[index].out.failed;
}

/* The member with the most failures; or both ends, where nothing tells them apart. */
static bool blame_worst(struct trial *trial)
{
    size_t worst = 0;
    for (size_t i = 1; i < trial->reach->member_count; i++)
        worst = failures_of(trial, i) > failures_of(trial, worst) ? i : worst;
    const struct record *record = &trial->records[worst];
    const struct reach_attempt *example =
        record->in.failed ? record->in.example : record->out.example;
    if (!example)
        return false;
    size_t partner = example->from == worst ? example->to : example->from;
    bool is_pair = failures_of(trial, partner) == failures_of(trial, worst);
    size_t first = trial->reach->attempts[0].from;
    if (is_pair && trial->reach->only_for_mpirun && worst != first && partner != first) {
        trial->records[worst].is_blamed = true;
        return true;
    }
    const char *from = trial->reach->members[example->from].host;
    const char *to = trial->reach->members[example->to].host;
    char *what = trial->is_about_packets
                     ? xformat("full-size packets from %s to %s are lost", to, from)
                     : xformat("%s cannot connect to %s", from, to);
    if (is_pair)
        accuse(trial, partner, example, xstrdup(what));
    accuse(trial, worst, example, what);
    return true;
}

/* Each step leaves out the members that the earlier ones blamed, and so spares their victims. */
static void blame(struct trial *trial)
{
    void (*const steps[])(struct trial *) = {blame_self_blocked, blame_shut, blame_mute};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        recount(trial);
        steps[i](trial);
    }
    do
        recount(trial);
    while (blame_worst(trial));
}

void reach_blame(const struct reach *reach, const char *setting, enum severity severity,
                 struct findings *findings, bool *cut_off)
{
    AUTO_FREE struct record *records = xcalloc(reach->member_count + 1, sizeof(*records));
    struct trial trial = {reach, setting, severity, findings, false, records, cut_off};
    recount(&trial);
    blame_duplicates(&trial);
    blame(&trial);
    trial.is_about_packets = true;
    for (size_t i = 0; i < reach->member_count; i++)
        trial.records[i].is_blamed = false;
    blame(&trial);
}
