#include "deploy/losses.h"

#include "base/console.h"
#include "common/clock.h"
#include "fleet/task.h"

enum {
    RESTART_SECONDS = 600,  /* what a GPU server may take to boot */
    RECONNECT_SECONDS = 60, /* a lone host fails unless it was only cut off */
    PAUSE_SECONDS = 2,
    REFUSED_PAUSE_SECONDS = 20,
    RETRIES_OF_REFUSED = 3,
};

static bool ask(UNUSED struct node *node, struct buffer *arguments, UNUSED void *context)
{
    list_jobs_request_put(arguments, &(struct list_jobs_request){0});
    return true;
}

static void ignore(UNUSED struct node *node, UNUSED const struct buffer *output,
                   UNUSED void *context)
{
}

static size_t find_newly_lost(struct node *const *nodes, size_t count, struct node **lost)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->status == NODE_UNREACHABLE && nodes[i]->revisit == REVISIT_NONE)
            lost[found++] = nodes[i];
    return found;
}

static void blame(struct operation *operation, struct node *node, const char *load)
{
    node->has_died = true;
    findings_withdraw(operation->findings, FINDING_SSH_UNREACHABLE, node->host->name);
    node_fail(
        node, FINDING_HOST_DIED,
        "return it; once it is back, `sudo journalctl -k -b -1` and its BMC's log may say why",
        "the host died under load: %s %s",
        node->revisit == REVISIT_RESTARTED ? "it restarted" : "its connection was lost", load);
}

/* Whether some host has shown that the controller's network works. */
static bool has_witness(const struct fleet *fleet, struct node *const *lost, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lost[i]->revisit != REVISIT_SILENT)
            return true;
    return fleet_usable_count(fleet);
}

struct pause {
    const struct fleet *fleet;
    double end;
};

static bool is_over(void *context)
{
    const struct pause *pause = context;
    return fleet_signal(pause->fleet) || clock_seconds() >= pause->end;
}

/* Tries those again that showed this. Returns whether there was one. */
static bool revisit_again(struct fleet *fleet, struct node *const *lost, size_t count,
                          enum revisit shown, double after_seconds)
{
    AUTO_FREE struct node **chosen = xcalloc(count, sizeof(*chosen));
    size_t chosen_count = 0;
    for (size_t i = 0; i < count; i++)
        if (lost[i]->revisit == shown)
            chosen[chosen_count++] = lost[i];
    if (!chosen_count)
        return false;
    fleet_wait(fleet, is_over, &(struct pause){fleet, clock_seconds() + after_seconds});
    fleet_revisit(fleet, chosen, chosen_count);
    return true;
}

/* A rack that lost power looks like a VPN that broke, until a host is back and tells its uptime. */
static void await_witness(const struct operation *operation, struct node *const *lost, size_t count)
{
    struct fleet *fleet = operation->fleet;
    const struct cluster *cluster = operation->cluster;
    double seconds = cluster->names_timeout ? cluster->timeout_seconds
                     : count > 1            ? RESTART_SECONDS
                                            : RECONNECT_SECONDS;
    struct pause wait = {fleet, clock_seconds() + seconds};
    console_note(
        VERBOSITY_NORMAL,
        "waiting up to %.0f s for a lost host to answer, to tell a power cut from a broken "
        "network",
        seconds);
    while (!has_witness(fleet, lost, count) && !is_over(&wait))
        revisit_again(fleet, lost, count, REVISIT_SILENT, PAUSE_SECONDS);
    if (!has_witness(fleet, lost, count))
        return;
    /* The network may have come back while the others were being tried. */
    revisit_again(fleet, lost, count, REVISIT_SILENT, PAUSE_SECONDS);
    /* A booting host refuses a key until the home is mounted, and sshd penalizes quick retries. */
    for (int tries = 0; tries < RETRIES_OF_REFUSED; tries++)
        if (!revisit_again(fleet, lost, count, REVISIT_REFUSED, REFUSED_PAUSE_SECONDS))
            break;
}

void losses_blame(struct operation *operation, struct node *const *loaded, size_t count,
                  const char *load)
{
    struct fleet *fleet = operation->fleet;
    AUTO_FREE struct node **lost = xcalloc(count, sizeof(*lost));
    if (!find_newly_lost(loaded, count, lost))
        return;
    /* A host that has failed is no witness, and an idle one's silence may not be noticed yet. */
    fleet_call(fleet,
               &(struct fleet_call){TASK_LIST_JOBS, "answer", ask, ignore, .may_fail = true});
    count = find_newly_lost(loaded, count, lost);
    fleet_revisit(fleet, lost, count);
    if (!has_witness(fleet, lost, count) && !fleet_signal(fleet))
        await_witness(operation, lost, count);
    bool silence_is_death = (count == 1 || has_witness(fleet, lost, count)) && !fleet_signal(fleet);
    for (size_t i = 0; i < count; i++)
        if (lost[i]->revisit == REVISIT_RESTARTED ||
            (lost[i]->revisit == REVISIT_SILENT &&
             (silence_is_death || node_was_outlived(lost[i]))))
            blame(operation, lost[i], load);
}
