/* Whether every host has an Open MPI, and all the same one. */
#include <string.h>

#include "base/console.h"
#include "common/open_mpi.h"
#include "common/text.h"
#include "common/units.h"
#include "model/host_groups.h"
#include "private.h"

/* `why_unsent` may be NULL. */
static void report_missing_mpi(const struct operation *operation, struct node *node,
                               const char *why_unsent)
{
    const char *setting = operation->cluster->mpi_home;
    if (uses_own_mpi(operation, node))
        node_unfit(
            node, FINDING_MPI_MISSING,
            "deploy from a machine that has it, install it (apt-get install openmpi-bin), or "
            "name its folder in [mpi] home",
            "no Open MPI is on the PATH or in the usual places%s%s", why_unsent ? ", and " : "",
            why_unsent ? why_unsent : "");
    else if (setting && strcmp(setting, HOME_CONTROLLER) != 0)
        node_unfit(node, FINDING_MPI_MISSING,
                   home_is_path(setting) ? "correct [mpi] home" : "correct [mpi] home, and deploy",
                   "%s has no working bin/mpirun of Open MPI", setting);
    else
        node_unfit(node, FINDING_MPI_MISSING, "deploy",
                   "the Open MPI that a deploy sends is not there, or does not start");
}

static struct host_groups count_versions(const struct fleet *fleet)
{
    struct host_groups census = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++)
        host_groups_add(&census, fleet_node(fleet, i)->facts.mpi_version,
                        fleet_node(fleet, i)->host->name);
    return census;
}

/* Open MPI 5's daemons never use a loopback interface. */
static bool daemons_cannot_meet(const struct operation *operation, const struct node *node)
{
    const char *address = state_get(operation->state, node->host->name, KNOWN_ADDRESS);
    return fleet_size(operation->fleet) > 1 && address && text_starts_with(address, "127.") &&
           !mpi_is_version_4(node->facts.mpi_version);
}

static void judge_mpi(struct operation *operation, const char *why_unsent)
{
    struct fleet *fleet = operation->fleet;
    struct host_groups versions = count_versions(fleet);
    const char *usual = host_groups_usual(&versions);
    size_t most = usual ? host_groups_count(&versions, usual) : 0;
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        if (node_is_usable(node) && !node->facts.mpirun)
            report_missing_mpi(operation, node, why_unsent);
        const char *version = node->facts.mpi_version;
        if (version && usual && strcmp(version, usual) != 0)
            unfit_unless_forced(operation, node, FINDING_MPI_VERSION_MISMATCH,
                                "mixed versions hang: install one everywhere",
                                "Open MPI is %s here, and %s on %zu other host%s", version, usual,
                                most, plural(most));
        else if (version && version_is_too_old(PACKAGE_MPI, version))
            unfit_unless_forced(operation, node, FINDING_MPI_VERSION_MISMATCH,
                                "name version 4 or later in [mpi] home", "Open MPI %s is too old",
                                version);
        else if (version && daemons_cannot_meet(operation, node))
            unfit_unless_forced(operation, node, FINDING_NETWORK_BLOCKED,
                                "run the lab as root, or name an Open MPI 4 in [mpi] home",
                                "Open MPI %s cannot join hosts over loopback", version);
    }
    host_groups_release(&versions);
}

void mpi_check_hosts(const struct software *software)
{
    const struct choice *choice = &software->choices[PACKAGE_MPI];
    if (!home_awaits_a_build(software, PACKAGE_MPI))
        judge_mpi(software->operation, choice->reason);
    else if (choice->origin == ORIGIN_HOSTS && !hosts_own_serves(PACKAGE_MPI, software->hosts))
        findings_add(software->operation->findings, SEVERITY_UNKNOWN, FINDING_MPI_MISSING, NULL, "",
                     "the hosts have no suitable Open MPI in common, and %s; a build may bring one",
                     choice->reason);
}

void mpi_check_artifact(struct operation *operation, const struct source *artifact)
{
    const struct fleet *fleet = operation->fleet;
    if (!operation->dry_run)
        find_chosen_mpi(operation);
    /* A dry run has sent nothing, and can go only by the artifact's files. */
    for (size_t i = 0; i < fleet_size(fleet) && operation->dry_run; i++)
        if (node_is_usable(fleet_node(fleet, i)) && !source_has_file(artifact, "bin/mpirun"))
            report_missing_mpi(operation, fleet_node(fleet, i), NULL);
    judge_mpi(operation, NULL);
}

void survey_mpi(struct operation *operation)
{
    console_phase_begin("mpi");
    find_chosen_mpi(operation);
    judge_mpi(operation, NULL);
    struct host_groups versions = count_versions(operation->fleet);
    size_t most = versions.count ? versions.groups[0].hosts.count : 0;
    if (most)
        console_phase_end("Open MPI %s on %zu host%s", host_groups_usual(&versions), most,
                          plural(most));
    else
        console_phase_cancel();
    host_groups_release(&versions);
}
