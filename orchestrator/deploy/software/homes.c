/* [mpi] home and [nccl] home: from the setting to a choice. */
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "common/files.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "common/open_mpi.h"
#include "model/host_groups.h"
#include "private.h"

static const struct {
    const char *name;
    const char *section;
    const char *fix;
    int (*stage)(const struct operation *, struct own_copy *, struct error *);
} packages[] = {
    [PACKAGE_MPI] = {"Open MPI", "mpi",
                     "install one Open MPI on all hosts, or name in [mpi] home an artifact with "
                     "one that fits",
                     controller_mpi_stage},
    [PACKAGE_NCCL] = {"NCCL", "nccl",
                      "name in [nccl] home an artifact or a folder with one that fits",
                      controller_nccl_stage},
};

static const char *setting_of(const struct software *software, enum package package)
{
    const struct cluster *cluster = software->operation->cluster;
    return package == PACKAGE_MPI ? cluster->mpi_home : cluster->nccl_home;
}

struct seeking {
    struct software *software;
    enum package package;
};

static void seek(void *context)
{
    const struct seeking *seeking = context;
    struct own_copy *copy = &seeking->software->own[seeking->package];
    if (packages[seeking->package].stage(seeking->software->operation, copy, &copy->failure) < 0)
        copy->offer.failure = copy->failure.text;
}

struct own_copy *own_copy_of(struct software *software, enum package package)
{
    struct own_copy *copy = &software->own[package];
    if (!copy->was_sought) {
        copy->was_sought = true;
        copy->supply.fix = xstrdup(packages[package].fix);
        run_in_thread(software->operation, seek, &(struct seeking){software, package});
    }
    return copy;
}

static bool is_usable_library(const struct source *artifact, const char *path)
{
    char *location = xformat("%s/%s", artifact->folder, path);
    bool is_usable =
        !strchr(path, ':') && source_has_file(artifact, path) && binary_is_native(location);
    free(location);
    return is_usable;
}

/* The least deep one, as a folder within the artifact; or NULL. */
static char *nccl_folder_in(const struct source *artifact)
{
    const char *best = NULL;
    for (size_t i = 0; i < artifact->manifest.count; i++) {
        const char *path = artifact->manifest.entries[i].path;
        if (strcmp(path_name(path), NCCL_LIBRARY) == 0 && is_usable_library(artifact, path) &&
            (!best || strlen(path) < strlen(best)))
            best = path;
    }
    return best ? path_parent(best) : NULL;
}

static bool holds(const struct source *artifact, enum package package)
{
    if (package == PACKAGE_MPI)
        return source_has_file(artifact, "bin/mpirun") &&
               (source_has_file(artifact, "bin/orted") || source_has_file(artifact, "bin/prted"));
    char *folder = nccl_folder_in(artifact);
    bool has_nccl = folder;
    free(folder);
    return has_nccl;
}

static void take_nccl_of_artifact(const struct source *artifact, struct choice *choice)
{
    struct nccl_install nccl = {0};
    choice->folder = nccl_folder_in(artifact);
    if (choice->folder &&
        nccl_describe(xformat("%s/%s/" NCCL_LIBRARY, artifact->folder, choice->folder), &nccl))
        choice->version = xstrdup(nccl.version);
    nccl_install_release(&nccl);
}

static bool any_host_has_gpu(const struct software *software)
{
    for (size_t i = 0; i < software->hosts.count; i++)
        if (software->hosts.items[i].is_known && software->hosts.items[i].has_gpu)
            return true;
    return false;
}

bool software_needs_nccl(const struct software *software)
{
    const struct cluster *cluster = software->operation->cluster;
    for (size_t i = 0; i < cluster->run_count; i++)
        if (cluster->runs[i].backend != BACKEND_HOST)
            return any_host_has_gpu(software);
    return false;
}

/* The most common; of the hosts that are left out only if no other has any. */
static char *version_on_hosts(const struct software *software, enum package package)
{
    struct host_groups at_hand = {0};
    struct host_groups left_out = {0};
    for (size_t i = 0; i < software->hosts.count; i++) {
        const struct inventory *host = &software->hosts.items[i];
        const char *version =
            host->facts[package == PACKAGE_MPI ? FACT_MPI_VERSION : FACT_NCCL_VERSION];
        if (host->is_known && *version && (package == PACKAGE_MPI || host->has_gpu))
            host_groups_add(host->is_at_hand ? &at_hand : &left_out, version, host->host);
    }
    char *usual = xstrdup_optional(host_groups_usual(at_hand.count ? &at_hand : &left_out));
    host_groups_release(&left_out);
    host_groups_release(&at_hand);
    return usual;
}

static void choose(struct software *software, enum package package, struct choice *choice)
{
    const struct cluster *cluster = software->operation->cluster;
    const char *setting = setting_of(software, package);
    if (package == PACKAGE_NCCL && !any_host_has_gpu(software))
        return;
    for (size_t i = 0; i < software->artifacts_at_hand && !choice->origin; i++) {
        const struct source *artifact = &software->artifacts[i].source;
        if (setting ? strcmp(setting, cluster->artifacts[i].name) != 0 : !holds(artifact, package))
            continue;
        *choice = (struct choice){ORIGIN_ARTIFACT, .artifact = i};
        if (package == PACKAGE_NCCL)
            take_nccl_of_artifact(artifact, choice);
    }
    if (setting && strcmp(setting, HOME_CONTROLLER) == 0)
        choice->origin = ORIGIN_CONTROLLER;
    else if (setting && home_is_path(setting))
        choice->origin = ORIGIN_HOSTS;

    if (setting) {
        choice->reason = xformat("[%s] home says so", packages[package].section);
    } else if (choice->origin) {
        choice->reason = xstrdup("an artifact's comes first");
    } else {
        const struct offer *offer = hosts_own_serves(package, software->hosts)
                                        ? &(struct offer){0}
                                        : &own_copy_of(software, package)->offer;
        choice->origin = choose_origin(package, software->hosts, offer, &choice->reason);
    }
    if (choice->origin == ORIGIN_CONTROLLER)
        choice->version = xstrdup(own_copy_of(software, package)->offer.version);
    else if (choice->origin == ORIGIN_HOSTS)
        choice->version = version_on_hosts(software, package);
}

void choice_release(struct choice *choice)
{
    free(choice->folder);
    free(choice->version);
    free(choice->reason);
    *choice = (struct choice){0};
}

void homes_choose(struct software *software, size_t artifact_count)
{
    software->artifacts_at_hand = artifact_count;
    for (enum package package = PACKAGE_MPI; package <= PACKAGE_NCCL; package++) {
        choice_release(&software->choices[package]);
        choose(software, package, &software->choices[package]);
    }
}

bool home_awaits_a_build(const struct software *software, enum package package)
{
    const struct choice *choice = &software->choices[package];
    const char *setting = setting_of(software, package);
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        if (awaits_a_build(software, i) &&
            (setting ? strcmp(setting, software->operation->cluster->artifacts[i].name) == 0
                     : choice->origin != ORIGIN_ARTIFACT || i <= choice->artifact))
            return true;
    return false;
}

const struct supply *chosen_supply(const struct software *software, enum package package)
{
    const struct choice *choice = &software->choices[package];
    if (choice->origin == ORIGIN_ARTIFACT)
        return &software->artifacts[choice->artifact];
    return choice->origin == ORIGIN_CONTROLLER ? &software->own[package].supply : NULL;
}

unsigned chosen_mpi_major(const struct software *software)
{
    const struct choice *choice = &software->choices[PACKAGE_MPI];
    if (choice->origin != ORIGIN_ARTIFACT)
        return choice->version ? leading_number(choice->version) : 0;
    /* By its daemon: an artifact's programs are not run on the controller. */
    const struct manifest *files = &software->artifacts[choice->artifact].source.manifest;
    return manifest_find(files, "bin/orted") ? 4 : manifest_find(files, "bin/prted") ? 5 : 0;
}

char *chosen_build_home(const struct software *software, enum package package,
                        const struct node *node)
{
    const struct supply *supply = chosen_supply(software, package);
    const char *folder = software->choices[package].folder;
    if (!supply) {
        const char *home =
            inventory_of(software, node)
                ->facts[package == PACKAGE_MPI ? FACT_MPI_BUILD_HOME : FACT_NCCL_BUILD_HOME];
        return software->choices[package].origin && *home ? xstrdup(home) : NULL;
    }
    const char *slash = folder ? strrchr(folder, '/') : NULL;
    return xformat("%s/%s%s%.*s", node->prefix, supply->source.link, slash ? "/" : "",
                   slash ? (int)(slash - folder) : 0, slash ? folder : "");
}

/* Someone who pins a version should hear that it is not the one in use. */
static void warn_of_unusable_nccl(const struct software *software, const struct source *artifact)
{
    for (size_t i = 0; i < artifact->manifest.count; i++) {
        const char *path = artifact->manifest.entries[i].path;
        if (strcmp(path_name(path), NCCL_LIBRARY) == 0 && !is_usable_library(artifact, path)) {
            findings_add(software->operation->findings, SEVERITY_WARNING, FINDING_LIBRARY_MISSING,
                         NULL, "put there the library itself, for the hosts' kind of processor",
                         "the " NCCL_LIBRARY " in %s is passed over: it leads to no usable "
                         "library within it",
                         artifact->description);
            return;
        }
    }
}

void home_announce(const struct software *software, enum package package)
{
    const struct choice *choice = &software->choices[package];
    const struct supply *supply = chosen_supply(software, package);
    const char *setting = setting_of(software, package);
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        if (package == PACKAGE_NCCL && choice->origin)
            warn_of_unusable_nccl(software, &software->artifacts[i].source);
    console_phase_begin(packages[package].section);
    if (!choice->origin || (!supply && !choice->version)) {
        console_phase_cancel();
        return;
    }
    console_phase_end("%s%s%s from %s: %s", packages[package].name, choice->version ? " " : "",
                      choice->version ? choice->version : "",
                      choice->origin == ORIGIN_CONTROLLER ? "the controller"
                      : supply                            ? supply->source.description
                      : setting                           ? setting
                                                          : "the hosts",
                      choice->reason);
}
