/* Asking the hosts what they have. */
#include <stdlib.h>
#include <string.h>

#include "analysis/untrusted.h"
#include "common/units.h"
#include "deploy/operation.h"
#include "fleet/task.h"
#include "report/console.h"

static bool ask_facts(struct node *node, struct buffer *arguments, void *context)
{
    struct environment environment = {0};
    environment_for(context, node, NULL, &environment);
    environment_encode(&environment, arguments);
    environment_release(&environment);
    return true;
}

static void take_facts(struct node *node, const struct buffer *output, UNUSED void *context)
{
    facts_parse(output, &node->facts);
}

void survey_hosts(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_FACTS, "look at the host", ask_facts,
                                                      take_facts, .context = operation});
}

static bool ask_mpi(struct node *node, struct buffer *arguments, void *context)
{
    struct operation *operation = context;
    const char *setting = operation->cluster->mpi_home;
    state_set(operation->state, node->host->name, KNOWN_MPI_HOME, NULL);
    ask_facts(node, arguments, operation);
    char *home = setting ? home_on_host(node, setting) : xstrdup("");
    wire_put_text(arguments, home);
    free(home);
    return true;
}

static void take_mpi(struct node *node, const struct buffer *output, void *context)
{
    struct operation *operation = context;
    const char *setting = operation->cluster->mpi_home;
    struct wire_reader reader = wire_read(output);
    const char *mpirun = wire_get_text(&reader);
    const char *home = wire_get_text(&reader);
    const char *version = wire_get_text(&reader);
    if (!reader.failed) {
        node->facts.mpirun = xstrdup(mpirun);
        node->facts.mpi_version = untrusted_to_line(version, 40);
        bool is_system = strcmp(home, "/usr") == 0 || strcmp(home, "/") == 0;
        state_set(operation->state, node->host->name, KNOWN_MPI_HOME,
                  setting || is_system ? NULL : home);
    } else if (!setting) {
        node_unfit(node, "mpi-missing",
                   "install it (apt-get install openmpi-bin), or name its folder in [mpi] home",
                   "no Open MPI is on the PATH or in the usual places");
    } else if (!operation->dry_run || strchr(setting, '/')) {
        node_unfit(node, "mpi-missing", "correct [mpi] home",
                   "%s has no working bin/mpirun of Open MPI", setting);
    }
}

/* The version that most hosts have; of equals, the earliest host's. */
static const char *usual_version(const struct fleet *fleet, size_t *most)
{
    struct string_list counted = {0};
    const char *usual = NULL;
    *most = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const char *version = fleet_node(fleet, i)->facts.mpi_version;
        if (!version || string_list_contains(&counted, version))
            continue;
        string_list_add(&counted, version);
        size_t count = 0;
        for (size_t other = i; other < fleet_size(fleet); other++) {
            const char *theirs = fleet_node(fleet, other)->facts.mpi_version;
            count += theirs && strcmp(theirs, version) == 0;
        }
        usual = count > *most ? version : usual;
        *most = count > *most ? count : *most;
    }
    string_list_release(&counted);
    return usual;
}

void survey_mpi(struct operation *operation)
{
    struct fleet *fleet = operation->fleet;
    console_phase_begin("mpi");
    fleet_call(fleet, &(struct fleet_call){TASK_FIND_MPI, "look for Open MPI", ask_mpi, take_mpi,
                                           .context = operation});
    size_t most;
    const char *usual = usual_version(fleet, &most);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        const char *version = node->facts.mpi_version;
        if (!version || strcmp(version, usual) == 0)
            continue;
        findings_add(operation->findings, operation->force ? SEVERITY_WARNING : SEVERITY_ERROR,
                     "mpi-version-mismatch", node->host->name,
                     "mixed versions hang: install one everywhere, or try anyway with --force",
                     "Open MPI is %s here, and %s on %zu other host%s", version, usual, most,
                     plural(most));
        node->is_unfit |= !operation->force;
    }
    if (usual)
        console_phase_end("Open MPI %s on %zu host%s", usual, most, plural(most));
    else
        console_phase_cancel();
}
