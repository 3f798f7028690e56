/* Whether the hosts have the artifacts that their sources now give. */
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "fleet/task.h"
#include "hardware/settings.h"
#include "private.h"

/* In the cache of an artifact that is unpacked or built: digests of its source, tree and command.
 */
#define NOTE_FILE "deployed"

enum {
    MAX_NOTE = 256
};

/* Whether its tree is unpacked, built or extended from its source, and so has another digest. */
static bool artifact_is_derived(const struct artifact *artifact)
{
    return artifact->build || source_is_unpacked(artifact) ||
           conda_environment_is_at(artifact->source);
}

static struct digest_text command_digest(const struct artifact *artifact)
{
    const char *command = artifact->build ? artifact->build : "";
    struct digest digest = sha256_of(command, strlen(command));
    return digest_to_text(&digest);
}

void artifacts_note_origins(const struct software *software)
{
    const struct operation *operation = software->operation;
    for (size_t i = 0; i < software->survey.artifact_count && !operation->dry_run; i++) {
        const struct bundle *bundle = &software->artifacts[i];
        if (bundle->contents->status != BUILD_CURRENT ||
            !artifact_is_derived(&operation->cluster->artifacts[i]))
            continue;
        struct error ignored;
        AUTO_FREE char *path = source_cache_path(operation, bundle->source.store_name, NOTE_FILE);
        AUTO_FREE char *note = xformat("%s %s %s", digest_to_text(&bundle->origin).hex,
                                       digest_to_text(&bundle->source.digest).hex,
                                       command_digest(&operation->cluster->artifacts[i]).hex);
        file_update(path, note, 0600, &ignored);
    }
}

/* The digest of the tree: "" where it has yet to be made, and NULL where that is not known. */
static char *wanted_version(const struct operation *operation, const struct artifact *artifact)
{
    struct digest origin;
    struct error ignored;
    if (source_digest_as_given(operation, artifact, &origin, &ignored) < 0)
        return NULL;
    struct digest_text given = digest_to_text(&origin);
    if (!artifact_is_derived(artifact))
        return xstrdup(given.hex);
    AUTO(buffer) note = {0};
    AUTO(string_list) digests = {0};
    AUTO_FREE char *path = source_cache_path(operation, artifact->name, NOTE_FILE);
    file_read(path, MAX_NOTE, &note, &ignored);
    text_split(buffer_text(&note), " ", &digests);
    if (digests.count < 2)
        return NULL;
    /* Version 0.1.0 did not note the command. */
    bool is_current =
        strcmp(digests.items[0], given.hex) == 0 &&
        (digests.count < 3 || strcmp(digests.items[2], command_digest(artifact).hex) == 0);
    return xstrdup(is_current ? digests.items[1] : "");
}

struct comparison {
    struct operation *operation;
    const struct run *const *runs;
    size_t run_count;
    bool must_be_there;
    char **wanted;
};

static void read_sources(void *context)
{
    const struct comparison *comparison = context;
    const struct cluster *cluster = comparison->operation->cluster;
    for (size_t i = 0; i < cluster->artifact_count; i++)
        comparison->wanted[i] = wanted_version(comparison->operation, &cluster->artifacts[i]);
}

/* What the run takes from this artifact on the node, or NULL. */
static const char *part_from(const struct operation *operation, const struct node *node,
                             const struct run *run, const char *artifact)
{
    AUTO_FREE char *link = xformat("artifacts/%s", artifact);
    AUTO_FREE char *folder = xformat("%s/%s", node->prefix, link);
    const char *nccl = node->plan->nccl.folder;
    const char *mpi = node->plan->mpi.home;
    if (!run_uses_host(run, node->host->name))
        return NULL;
    if (run->program &&
        text_starts_with_folder(run->program, *run->program == '/' ? folder : artifact))
        return path_name(run->program);
    if (run->backend != BACKEND_HOST && nccl && text_starts_with_folder(nccl, link))
        return "NCCL";
    if (mpi && strcmp(mpi, artifact) == 0)
        return "Open MPI";
    return operation->cluster->container.is_archive && strcmp(artifact, IMAGE_ARTIFACT) == 0
               ? "image"
               : NULL;
}

/* The first of the runs about to start that takes something from it, or NULL. */
static const struct run *run_from(const struct comparison *comparison, const struct node *node,
                                  const char *artifact)
{
    for (size_t i = 0; i < comparison->run_count; i++)
        if (part_from(comparison->operation, node, comparison->runs[i], artifact))
            return comparison->runs[i];
    return NULL;
}

static bool ask_versions(struct node *node, struct buffer *arguments, void *context)
{
    const struct comparison *comparison = context;
    const struct cluster *cluster = comparison->operation->cluster;
    for (size_t i = 0; i < cluster->artifact_count; i++) {
        const char *name = cluster->artifacts[i].name;
        version_request_put(
            arguments, &(struct version_request){name, run_from(comparison, node, name) != NULL});
    }
    return true;
}

static void take_versions(struct node *node, const struct buffer *output, void *context)
{
    const struct comparison *comparison = context;
    const struct operation *operation = comparison->operation;
    const char *host = node->host->name;
    struct wire_reader reader = wire_read(output);
    for (size_t i = 0; i < operation->cluster->artifact_count; i++) {
        const char *name = operation->cluster->artifacts[i].name;
        const char *wanted = comparison->wanted[i];
        const struct run *run = run_from(comparison, node, name);
        const char *part = run ? part_from(operation, node, run, name) : NULL;
        const char *version = wire_get_text(&reader);
        bool differs = *version && wanted && strcmp(version, wanted) != 0;
        node->is_deploy_due |= !*version || differs || (!wanted && run);
        if (!*version && comparison->must_be_there)
            findings_add(operation->findings, SEVERITY_WARNING, FINDING_DEPLOY_DUE, host,
                         "run deploy", "artifact %s has not been deployed", name);
        else if (differs && run)
            node_unfit(node, FINDING_DEPLOY_DUE, "run deploy",
                       "run %s would measure an outdated %s: the deployed artifact %s does not "
                       "match its source",
                       run->name, part, name);
        else if (differs)
            findings_add(operation->findings, SEVERITY_WARNING, FINDING_DEPLOY_DUE, host,
                         "run deploy", "the deployed artifact %s does not match its source", name);
        else if (!wanted && run)
            findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_DEPLOY_DUE, host,
                         "make its source readable here, and run deploy",
                         "the deployed artifact %s cannot be compared with its source, so run %s "
                         "may measure an outdated %s",
                         name, run->name, part);
    }
}

/* The hosts are asked, since one may have its copy from a shared home or another controller. */
void artifacts_check_deployed(struct operation *operation, const struct run *const *runs,
                              size_t run_count, bool must_be_there)
{
    size_t count = operation->cluster->artifact_count;
    if (!count || !fleet_usable_count(operation->fleet))
        return;
    struct comparison comparison = {operation, runs, run_count, must_be_there,
                                    xcalloc(count, sizeof(*comparison.wanted))};
    run_in_thread(operation, read_sources, &comparison);
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_ARTIFACT_VERSIONS, "look at the artifacts", ask_versions,
                                    take_versions, .context = &comparison});
    for (size_t i = 0; i < count; i++)
        free(comparison.wanted[i]);
    free(comparison.wanted);
}
