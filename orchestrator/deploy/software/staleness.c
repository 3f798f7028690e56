/* Whether the hosts have the artifacts that their sources now give. */
#include <stdlib.h>
#include <string.h>

#include "analysis/settings.h"
#include "common/files.h"
#include "common/text.h"
#include "fleet/task.h"
#include "private.h"

/* In the cache of an artifact that is unpacked or built: the digests of its source and its tree. */
#define NOTE_FILE "deployed"

enum {
    MAX_NOTE = 256
};

/* Whether its tree is unpacked or built from its source, and so has another digest. */
static bool artifact_is_derived(const struct artifact *artifact)
{
    return artifact->build || source_is_unpacked(artifact);
}

void artifacts_note_origins(const struct software *software)
{
    const struct operation *operation = software->operation;
    for (size_t i = 0; i < software->artifacts_at_hand && !operation->dry_run; i++) {
        const struct supply *supply = &software->artifacts[i];
        if (supply->is_outdated || !artifact_is_derived(&operation->cluster->artifacts[i]))
            continue;
        struct error ignored;
        char *path = source_cache_path(operation, supply->source.store_name, NOTE_FILE);
        char *note = xformat("%s %s", digest_to_text(&supply->origin).hex,
                             digest_to_text(&supply->source.digest).hex);
        file_update(path, note, 0600, &ignored);
        free(note);
        free(path);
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
    struct buffer note = {0};
    char *path = source_cache_path(operation, artifact->name, NOTE_FILE);
    file_read(path, MAX_NOTE, &note, &ignored);
    const char *space = strchr(buffer_text(&note), ' ');
    char *version = space ? xstrdup(text_starts_with(note.data, given.hex) ? space + 1 : "") : NULL;
    free(path);
    buffer_release(&note);
    return version;
}

struct comparison {
    struct operation *operation;
    const struct run *const *runs;
    size_t run_count;
    char **wanted;
};

static void read_sources(void *context)
{
    const struct comparison *comparison = context;
    const struct cluster *cluster = comparison->operation->cluster;
    for (size_t i = 0; i < cluster->artifact_count; i++)
        comparison->wanted[i] = wanted_version(comparison->operation, &cluster->artifacts[i]);
}

/* A run that is about to start a program of this artifact on the node, or NULL. */
static const struct run *run_from(const struct comparison *comparison, const struct node *node,
                                  const char *artifact)
{
    AUTO_FREE char *folder = xformat("%s/artifacts/%s", node->prefix, artifact);
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = comparison->runs[i];
        if (run->program && run_uses_host(run, node->host->name) &&
            text_starts_with_folder(run->program, *run->program == '/' ? folder : artifact))
            return run;
    }
    return NULL;
}

static bool ask_versions(struct node *node, struct buffer *arguments, void *context)
{
    const struct comparison *comparison = context;
    const struct cluster *cluster = comparison->operation->cluster;
    for (size_t i = 0; i < cluster->artifact_count; i++) {
        wire_put_text(arguments, cluster->artifacts[i].name);
        wire_put_u8(arguments, run_from(comparison, node, cluster->artifacts[i].name) != NULL);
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
        const char *version = wire_get_text(&reader);
        bool differs = *version && wanted && strcmp(version, wanted) != 0;
        if (!*version && !operation->only_looks)
            findings_add(operation->findings, SEVERITY_WARNING, "deploy-due", host, "run deploy",
                         "artifact %s has not been deployed", name);
        else if (differs && run)
            node_unfit(node, "deploy-due", "run deploy",
                       "run %s would measure an outdated %s: the deployed artifact %s does not "
                       "match its source",
                       run->name, path_name(run->program), name);
        else if (differs)
            findings_add(operation->findings, SEVERITY_WARNING, "deploy-due", host, "run deploy",
                         "the deployed artifact %s does not match its source", name);
        else if (!wanted && run)
            findings_add(operation->findings, SEVERITY_UNKNOWN, "deploy-due", host,
                         "make its source readable here, and run deploy",
                         "the deployed artifact %s cannot be compared with its source, so run %s "
                         "may measure an outdated %s",
                         name, run->name, path_name(run->program));
    }
}

/* The hosts are asked, since one may have its copy from a shared home or another controller. */
void artifacts_check_deployed(struct operation *operation, const struct run *const *runs,
                              size_t run_count)
{
    size_t count = operation->cluster->artifact_count;
    if (!count || !fleet_usable_count(operation->fleet))
        return;
    struct comparison comparison = {operation, runs, run_count,
                                    xcalloc(count, sizeof(*comparison.wanted))};
    work_aside(operation, read_sources, &comparison);
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_ARTIFACT_VERSIONS, "look at the artifacts", ask_versions,
                                    take_versions, .context = &comparison});
    for (size_t i = 0; i < count; i++)
        free(comparison.wanted[i]);
    free(comparison.wanted);
}
