/* What the controller has for the hosts, read before any host is touched. */
#include <stdlib.h>
#include <string.h>

#include "private.h"

void supply_release(struct supply *supply)
{
    source_release(&supply->source);
    free(supply->libraries);
    free(supply->fix);
    *supply = (struct supply){0};
}

static int prepare_artifact(struct software *software, size_t index, struct error *error)
{
    const struct artifact *artifact = &software->operation->cluster->artifacts[index];
    struct supply *supply = &software->artifacts[index];
    struct source *source = &software->build_sources[index];
    supply->fix =
        xformat(artifact->build ? "change `build` or `build_host` in [artifact %s]"
                                : "give [artifact %s] its source and a `build`, so that a host "
                                  "compiles it",
                artifact->name);
    if (source_from_artifact(software->operation, artifact, &supply->source, error) < 0)
        return -1;
    supply->origin = supply->source.digest;
    if (source_is_unpacked(artifact) &&
        source_digest_as_given(software->operation, artifact, &supply->origin, error) < 0)
        return -1;
    if (!artifact->build)
        return 0;
    char *name = xformat(SOURCE_TREE_START "%s", artifact->name);
    char *description = xformat("the source of %s", supply->source.description);
    source_name_own(source, name, description);
    source->folder = supply->source.folder;
    source->manifest = supply->source.manifest;
    source->digest = supply->source.digest;
    supply->source.folder = NULL;
    supply->source.manifest = (struct manifest){0};
    free(description);
    free(name);
    return 0;
}

static int prepare_own_copy(struct software *software, enum package package, const char *setting,
                            int line, struct error *error)
{
    if (!setting || strcmp(setting, HOME_CONTROLLER) != 0)
        return 0;
    const struct own_copy *copy = own_copy_of(software, package);
    return copy->offer.version
               ? 0
               : error_set(error, "%s:%d: home is controller, but %s",
                           software->operation->cluster->path, line, copy->failure.text);
}

struct software *software_prepare(struct operation *operation, const char *programs,
                                  struct error *error)
{
    const struct cluster *cluster = operation->cluster;
    struct software *software = xcalloc(1, sizeof(*software));
    software->operation = operation;
    software->programs = xstrdup(programs);
    software->hosts.count = cluster->host_count;
    software->hosts.items = xcalloc(cluster->host_count, sizeof(struct inventory));
    software->artifacts = xcalloc(cluster->artifact_count + 1, sizeof(struct supply));
    software->build_sources = xcalloc(cluster->artifact_count + 1, sizeof(struct source));
    software->benchmark.fix = xstrdup("install gcc on one host, which then builds it");
    records_copy(software);
    int result = 0;
    for (size_t i = 0; i < cluster->artifact_count && result == 0; i++)
        result = prepare_artifact(software, i, error);
    if (result == 0 && benchmark_read(programs, &software->benchmark.source, error) == 0 &&
        prepare_own_copy(software, PACKAGE_MPI, cluster->mpi_home, cluster->mpi_home_line, error) ==
            0 &&
        prepare_own_copy(software, PACKAGE_NCCL, cluster->nccl_home, cluster->nccl_home_line,
                         error) == 0)
        return software;
    software_destroy(software);
    return NULL;
}

void software_destroy(struct software *software)
{
    if (!software)
        return;
    for (size_t i = 0; i < software->operation->cluster->artifact_count; i++) {
        supply_release(&software->artifacts[i]);
        source_release(&software->build_sources[i]);
    }
    for (size_t i = 0; i < software->hosts.count; i++)
        inventory_release(&software->hosts.items[i]);
    for (enum package package = PACKAGE_MPI; package <= PACKAGE_NCCL; package++) {
        choice_release(&software->choices[package]);
        supply_release(&software->own[package].supply);
        free(software->own[package].offer.version);
        free(software->own[package].offer.gpu_code);
    }
    supply_release(&software->benchmark);
    records_release(software);
    free(software->hosts.items);
    free(software->artifacts);
    free(software->build_sources);
    free(software->programs);
    free(software);
}
