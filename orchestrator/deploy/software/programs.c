/* The facts about each run's `program`: a host's own is asked for, and an artifact's read here. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/libraries.h"
#include "common/open_mpi.h"
#include "common/tasks.h"
#include "common/text.h"
#include "hardware/settings.h"
#include "private.h"

static char *in_artifacts(const struct node *node, const struct run *run)
{
    char *folder = xformat("%s/artifacts/", node->prefix);
    char *path = *run->program != '/'                     ? xstrdup(run->program)
                 : text_starts_with(run->program, folder) ? xstrdup(run->program + strlen(folder))
                                                          : NULL;
    free(folder);
    return path;
}

void programs_put_questions(const struct operation *operation, const struct node *node,
                            struct buffer *arguments)
{
    for (size_t i = 0; i < operation->cluster->run_count; i++) {
        const struct run *run = &operation->cluster->runs[i];
        if (!run->program || *run->program != '/' || !run_uses_host(run, node->host->name) ||
            text_starts_with_folder(run->program, node->prefix))
            continue;
        AUTO(program_request) request = {(uint32_t)i, .path = run->program};
        environment_for(operation, node, run, &request.environment);
        program_request_put(arguments, &request);
    }
}

static void set_fact(struct node *node, size_t index, const char *name, const char *value)
{
    char *path = xformat("program/%zu/%s", index, name);
    fact_set(&node->facts, path, value);
    free(path);
}

static bool may_bring(const struct supply *artifact, const char *library)
{
    char *in_lib = xformat("lib/%s", library);
    char *in_lib64 = xformat("lib64/%s", library);
    bool may = artifact->is_outdated || source_has_file(&artifact->source, in_lib) ||
               source_has_file(&artifact->source, in_lib64);
    free(in_lib64);
    free(in_lib);
    return may;
}

static bool will_be_supplied(const struct software *software, const struct node *node,
                             const char *library)
{
    const struct operation *operation = software->operation;
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        if (may_bring(&software->artifacts[i], library))
            return true;
    enum library_kind kind = library_kind_of(library);
    if (kind == LIBRARY_OPEN_MPI)
        return operation->cluster->mpi_home ||
               state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    return kind == LIBRARY_NCCL && state_get(operation->state, node->host->name, KNOWN_NCCL_FOLDER);
}

static void excuse_libraries(const struct software *software, struct node *node, size_t index)
{
    const char *lacking = fact_text(&node->facts, "program/%zu/lacks", index);
    struct string_list all = {0};
    struct string_list left = {0};
    text_split(lacking ? lacking : "", ", ", &all);
    for (size_t i = 0; i < all.count; i++) {
        char *library = xstrndup(all.items[i], strcspn(all.items[i], "("));
        if (!will_be_supplied(software, node, library))
            string_list_add(&left, all.items[i]);
        free(library);
    }
    char *text = string_list_join(&left, ", ");
    if (lacking)
        set_fact(node, index, "lacks", text);
    free(text);
    string_list_release(&left);
    string_list_release(&all);
}

/* Both stay NULL while the artifact has yet to be built. */
struct shipped_program {
    char *path; /* ARTIFACT/FILE */
    const char *state;
    const char *mpi;
};

static void read_shipped(const struct software *software, struct shipped_program *program)
{
    const struct cluster *cluster = software->operation->cluster;
    size_t name_size = strcspn(program->path, "/");
    const char *below = program->path + name_size + (program->path[name_size] == '/');
    for (size_t i = 0; i < software->artifacts_at_hand; i++) {
        const struct supply *artifact = &software->artifacts[i];
        if (strlen(cluster->artifacts[i].name) != name_size || artifact->is_outdated ||
            strncmp(cluster->artifacts[i].name, program->path, name_size) != 0)
            continue;
        char *location = xformat("%s/%s", artifact->source.folder, below);
        bool is_file = source_has_file(&artifact->source, below);
        /* A link may lead out of the tree, to something that only the hosts have. */
        const struct manifest_entry *entry = manifest_find(&artifact->source.manifest, below);
        bool is_link = entry && entry->type == ENTRY_LINK;
        program->state = !is_file                     ? (is_link ? PROGRAM_PRESENT : PROGRAM_ABSENT)
                         : access(location, X_OK) < 0 ? PROGRAM_NOT_EXECUTABLE
                                                      : PROGRAM_PRESENT;
        program->mpi = is_file ? mpi_use_of(location) : NULL;
        free(location);
    }
}

static void describe_run(const struct software *software, size_t index)
{
    const struct fleet *fleet = software->operation->fleet;
    struct shipped_program shipped = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        if (!node_is_usable(node))
            continue;
        char *path = in_artifacts(node, &software->operation->cluster->runs[index]);
        if (!path) {
            excuse_libraries(software, node, index);
            continue;
        }
        if (!shipped.path) {
            shipped.path = xstrdup(path);
            read_shipped(software, &shipped);
        }
        if (shipped.state)
            set_fact(node, index, "state", shipped.state);
        if (shipped.mpi)
            set_fact(node, index, "mpi", shipped.mpi);
        free(path);
    }
    free(shipped.path);
}

void programs_describe(const struct software *software)
{
    for (size_t i = 0; i < software->operation->cluster->run_count; i++)
        if (software->operation->cluster->runs[i].program)
            describe_run(software, i);
}
