/* What the controller has for the hosts, and which of it the plan chose. */
#include <string.h>
#include <unistd.h>

#include "common/binary.h"
#include "private.h"

static struct shipped_program read_program(struct bundle *bundle, const char *path)
{
    const struct source *artifact = &bundle->source;
    if (!string_list_contains(&bundle->run_programs, path))
        string_list_add(&bundle->run_programs, path);
    if (!source_has_file(artifact, path)) {
        /* A link may lead out of the tree, to something that only the hosts have. */
        const struct manifest_entry *entry = manifest_find(&artifact->manifest, path);
        return (struct shipped_program){
            .state = entry && entry->type == ENTRY_LINK ? PROGRAM_PRESENT : PROGRAM_ABSENT};
    }
    AUTO_FREE char *location = xformat("%s/%s", artifact->folder, path);
    return (struct shipped_program){access(location, X_OK) < 0 ? PROGRAM_NOT_EXECUTABLE
                                                               : PROGRAM_PRESENT,
                                    mpi_use_of(location)};
}

static struct shipped_program find_program(const struct software *software, const struct run *run)
{
    const char *path = NULL;
    FOR_EACH_USABLE (node, software->operation->fleet)
        if (run->program && !path)
            path = program_in_artifacts(run, node->prefix);
    for (size_t i = 0; path && i < software->survey.artifact_count; i++) {
        struct bundle *artifact = &software->artifacts[i];
        const char *name = software->operation->cluster->artifacts[i].name;
        size_t size = strcspn(path, "/");
        if (strlen(name) == size && strncmp(name, path, size) == 0 &&
            artifact->contents->status == BUILD_CURRENT)
            return read_program(artifact, path + size + (path[size] == '/'));
    }
    return (struct shipped_program){0};
}

void software_plan(struct software *software, size_t artifact_count)
{
    const struct cluster *cluster = software->operation->cluster;
    software->survey.artifact_count = artifact_count;
    for (enum package package = 0; package < PACKAGE_COUNT; package++)
        if (plan_needs_local_package(cluster, &software->survey, package))
            local_package_find(software, package);
    for (size_t i = 0; i < cluster->run_count; i++)
        software->survey.programs[i] = find_program(software, &cluster->runs[i]);
    operation_plan(software->operation);
}

const struct bundle *bundle_of(const struct software *software, const struct choice *choice,
                               enum package package)
{
    if (choice->origin == ORIGIN_ARTIFACT)
        return &software->artifacts[choice->artifact];
    return choice->origin == ORIGIN_CONTROLLER ? &software->local[package] : NULL;
}

const struct bundle *chosen_bundle(const struct software *software, enum package package)
{
    return bundle_of(software, &software->operation->plan.choices[package], package);
}

const char *choice_source(const struct software *software, const struct choice *choice,
                          enum package package)
{
    const char *setting = package_setting(software->operation->cluster, package);
    if (choice->origin == ORIGIN_CONTROLLER)
        return software->survey.local[package].is_bundled ? "the controller's bundle"
                                                          : "the controller";
    if (choice->origin == ORIGIN_ARTIFACT)
        return software->artifacts[choice->artifact].source.description;
    return setting ? setting : "the hosts";
}

struct bundle_list planned_bundles(const struct software *software, bool with_benchmark)
{
    struct bundle_list list = {.with_nccl = chosen_bundle(software, PACKAGE_NCCL)};
    for (int package = PACKAGE_NCCL; package >= PACKAGE_MPI; package--)
        if (software->operation->plan.choices[package].origin == ORIGIN_CONTROLLER)
            *APPEND(list.items, list.count) = &software->local[package];
    for (size_t i = 0; i < software->survey.artifact_count; i++)
        if (software->artifacts[i].source.folder)
            *APPEND(list.items, list.count) = &software->artifacts[i];
    if (with_benchmark && software->benchmark.source.folder)
        *APPEND(list.items, list.count) = &software->benchmark;
    return list;
}

bool software_lacks_a_build(const struct software *software)
{
    for (size_t i = 0; i < software->survey.artifact_count; i++)
        if (software->survey.artifacts[i].status != BUILD_CURRENT)
            return true;
    return false;
}

int own_tree_read(const char *programs, const char *folder, const char *name,
                  const char *description, struct source *source, struct error *error)
{
    source_name_own(source, name, description);
    source->folder = xformat("%s/%s", programs, folder);
    if (source_scan(source->folder, &(struct scan_options){0}, source, error) == 0)
        return 0;
    return error_set(error, "%s; install nccl-orchestrate again", error->text);
}

int benchmark_read(const char *programs, struct source *source, struct error *error)
{
    return own_tree_read(programs, "bench", BENCH_TREE, "nccl-bench", source, error);
}

static int prepare_artifact(struct software *software, size_t index, struct error *error)
{
    const struct artifact *artifact = &software->operation->cluster->artifacts[index];
    struct bundle *bundle = &software->artifacts[index];
    bundle->contents = &software->survey.artifacts[index];
    bundle->processor = software->processor;
    bundle->fix =
        xformat(artifact->build ? "change `build` or `build_host` in [artifact %s]"
                                : "give [artifact %s] its source and a `build`, so that a host "
                                  "compiles it",
                artifact->name);
    if (source_from_artifact(software->operation, artifact, &bundle->source, error) < 0)
        return -1;
    bundle->origin = bundle->source.digest;
    if (source_is_unpacked(artifact) &&
        source_digest_as_given(software->operation, artifact, &bundle->origin, error) < 0)
        return -1;
    if (artifact->build) {
        AUTO_FREE char *name = xformat(SOURCE_TREE_START "%s", artifact->name);
        AUTO_FREE char *description = xformat("the source of %s", bundle->source.description);
        source_name_own(&bundle->input, name, description);
        bundle->input.folder = TAKE(bundle->source.folder);
        bundle->input.manifest = TAKE(bundle->source.manifest);
        bundle->input.digest = bundle->source.digest;
    } else {
        conda_export_libraries(&bundle->source);
    }
    bundle_read_contents(bundle);
    return 0;
}

static int prepare(struct software *software, struct error *error)
{
    const struct cluster *cluster = software->operation->cluster;
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (prepare_artifact(software, i, error) < 0)
            return -1;
    if (benchmark_read(software->programs, &software->benchmark.source, error) < 0)
        return -1;
    for (enum package package = 0; package < PACKAGE_COUNT; package++) {
        const char *setting = package_setting(cluster, package);
        if (!setting || strcmp(setting, HOME_CONTROLLER) != 0)
            continue;
        local_package_find(software, package);
        if (!software->survey.local[package].version)
            return error_set(error, "%s:%d: home is controller, but %s", cluster->path,
                             package == PACKAGE_MPI ? cluster->mpi_home_line
                                                    : cluster->nccl_home_line,
                             software->local_failures[package].text);
    }
    return 0;
}

struct software *software_prepare(struct operation *operation, const char *programs,
                                  struct error *error)
{
    const struct cluster *cluster = operation->cluster;
    struct software *software = xcalloc(1, sizeof(*software));
    *software = (struct software){
        operation,
        xstrdup(programs),
        NATIVE_PROCESSOR,
        .survey = {.hosts = {xcalloc(cluster->host_count, sizeof(struct inventory)),
                             cluster->host_count},
                   .artifacts = xcalloc(cluster->artifact_count + 1, sizeof(struct contents)),
                   .programs = xcalloc(cluster->run_count + 1, sizeof(struct shipped_program))},
        .artifacts = xcalloc(cluster->artifact_count + 1, sizeof(struct bundle)),
        .benchmark = {.contents = &software->benchmark_contents,
                      .processor = NATIVE_PROCESSOR,
                      .fix = xstrdup("install gcc on one host, which then builds it")}};
    software->host_programs = software->programs;
    if (prepare(software, error) == 0)
        return software;
    software_destroy(software);
    return NULL;
}

void software_destroy(struct software *software)
{
    if (!software)
        return;
    struct software_survey *survey = &software->survey;
    software->operation->survey.software = NULL;
    for (size_t i = 0; i < software->operation->cluster->artifact_count; i++)
        bundle_release(&software->artifacts[i]);
    for (size_t i = 0; i < survey->hosts.count; i++)
        inventory_release(&survey->hosts.items[i]);
    for (enum package package = 0; package < PACKAGE_COUNT; package++)
        local_package_forget(software, package);
    bundle_release(&software->benchmark);
    free(survey->hosts.items);
    free(survey->artifacts);
    free(survey->programs);
    free(software->artifacts);
    free(software->programs);
    free(software);
}
