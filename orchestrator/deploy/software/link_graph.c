/* Reads what the bundles' programs and libraries need, and finds each need on the controller. */
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "common/text.h"
#include "private.h"

/* Bounds the work that a tree from a build host can cause. */
enum {
    MAX_FILES = 20000,
    MAX_QUESTIONS = 5000,
};

struct reading {
    struct link_graph *graph;
    const struct bundle *const *bundles;
    char **roots; /* each bundle's folder, with links resolved */
    size_t count;
    const struct bundle *with_nccl;
    struct string_list listed_folders; /* in LD_LIBRARY_PATH */
    struct library_search system;
    struct string_list cuda_folders;
};

/* Where a file is: in a bundle, at a path below its root; or elsewhere on the controller. */
struct place {
    size_t bundle; /* for a file elsewhere, the one that led to it */
    const char *location;
    bool is_shipped;
    const struct dependent *loader; /* NULL for a root */
};

struct dependent {
    struct place place;
    const struct binary *binary;
};

static size_t add_file(struct reading *reading, struct place place);

static bool lists_equal(const struct string_list *left, const struct string_list *right)
{
    for (size_t i = 0; i < left->count && left->count == right->count; i++)
        if (strcmp(left->items[i], right->items[i]) != 0)
            return false;
    return left->count == right->count;
}

static size_t add_question(struct link_graph *graph, const struct binary_need *need,
                           const struct string_list *folders)
{
    for (size_t i = 0; i < graph->question_count; i++) {
        const struct link_question *question = &graph->questions[i];
        if (strcmp(question->library, need->library) == 0 &&
            lists_equal(&question->versions, &need->versions) &&
            lists_equal(&question->folders, folders))
            return i;
    }
    struct link_question *question = APPEND(graph->questions, graph->question_count);
    question->library = xstrdup(need->library);
    string_list_extend(&question->versions, &need->versions);
    string_list_extend(&question->folders, folders);
    return graph->question_count - 1;
}

/* After `rpath_owner`, the next file whose run path serves `dependent`: a DT_RPATH is inherited. */
static const struct dependent *next_rpath_owner(const struct dependent *dependent,
                                                const struct dependent *rpath_owner)
{
    if (dependent->binary->has_runpath)
        return NULL;
    rpath_owner = rpath_owner->place.loader;
    while (rpath_owner && rpath_owner->binary->has_runpath)
        rpath_owner = rpath_owner->place.loader;
    return rpath_owner;
}

static size_t shipped_in(struct reading *reading, const struct dependent *dependent, size_t bundle,
                         const char *folder, const char *name)
{
    const char *root = reading->roots[bundle];
    AUTO_FREE char *real = realpath(folder, NULL);
    AUTO_FREE char *location = xformat("%s/%s", real ? real : "", name);
    size_t file = LINK_NONE;
    if (text_starts_with_folder(location, root) &&
        source_has_file(&reading->bundles[bundle]->source, location + strlen(root) + 1))
        file = add_file(reading, (struct place){bundle, location, true, dependent});
    return file;
}

static size_t shipped_on_run_path(struct reading *reading, const struct dependent *dependent,
                                  const char *name)
{
    size_t file = LINK_NONE;
    for (const struct dependent *rpath_owner = dependent; rpath_owner;
         rpath_owner = next_rpath_owner(dependent, rpath_owner)) {
        AUTO(string_list) beside = {0};
        AUTO_FREE char *origin = path_parent(rpath_owner->place.location);
        if (rpath_owner->place.is_shipped)
            run_path_expand(rpath_owner->binary, origin, &beside);
        /* An absolute run path that leads into the tree does so only on the controller. */
        for (size_t i = 0; i < beside.count && file == LINK_NONE; i++)
            if (!string_list_contains(&rpath_owner->binary->run_path, beside.items[i]))
                file = shipped_in(reading, dependent, rpath_owner->place.bundle, beside.items[i],
                                  name);
    }
    return file;
}

static bool is_on_path(const struct bundle *bundle, const char *name)
{
    AUTO_FREE char *link = xformat(CONDA_EXPORTS "/%s", name);
    return !bundle->contents->is_conda || manifest_find(&bundle->source.manifest, link);
}

/* The one that the loader meets first. It looks no further, even if that one is too old. */
static size_t find_shipped(struct reading *reading, const struct dependent *dependent,
                           const char *name)
{
    bool is_run_path_last = dependent->binary->has_runpath;
    size_t file = is_run_path_last ? LINK_NONE : shipped_on_run_path(reading, dependent, name);
    for (size_t i = 0; i < reading->count && file == LINK_NONE; i++) {
        const struct bundle *bundle = reading->bundles[i];
        const char *const folders[] = {
            bundle == reading->with_nccl ? bundle->contents->nccl_folder : NULL, "lib", "lib64"};
        size_t count = is_on_path(bundle, name) ? COUNT_OF(folders) : 1;
        for (size_t j = !folders[0]; j < count && file == LINK_NONE; j++) {
            AUTO_FREE char *folder = xformat("%s/%s", reading->roots[i], folders[j]);
            file = shipped_in(reading, dependent, i, folder, name);
        }
    }
    return file == LINK_NONE && is_run_path_last ? shipped_on_run_path(reading, dependent, name)
                                                 : file;
}

static void add_candidates(const struct string_list *folders, const char *name,
                           struct string_list *paths)
{
    for (size_t i = 0; i < folders->count; i++)
        string_list_addf(paths, "%s/%s", folders->items[i], name);
}

static void list_candidates(struct reading *reading, const struct dependent *dependent,
                            const char *name, struct string_list *paths)
{
    const struct bundle *bundle = reading->bundles[dependent->place.bundle];
    AUTO_FREE char *in_conda = xformat("lib/%s", name);
    for (size_t i = 0; i < reading->count; i++)
        if (reading->bundles[i]->contents->is_conda &&
            source_has_file(&reading->bundles[i]->source, in_conda))
            string_list_addf(paths, "%s/%s", reading->roots[i], in_conda);
    if (bundle->libraries) {
        /* A host that built it thus cannot make us send it a file of its choosing. */
        string_list_addf(paths, "%s/%s", bundle->libraries, name);
        return;
    }
    AUTO(string_list) folders = {0};
    string_list_extend(&folders, &reading->listed_folders);
    for (const struct dependent *rpath_owner = dependent; rpath_owner;
         rpath_owner = next_rpath_owner(dependent, rpath_owner)) {
        /* Nor through the run path of what it built. */
        if (reading->bundles[rpath_owner->place.bundle]->libraries)
            continue;
        AUTO_FREE char *real = realpath(rpath_owner->place.location, NULL);
        AUTO_FREE char *origin = path_parent(real ? real : rpath_owner->place.location);
        run_path_expand(rpath_owner->binary, origin, &folders);
        if (rpath_owner == dependent)
            string_list_add(&folders, origin);
    }
    add_candidates(&folders, name, paths);
    char *in_system = library_find(&reading->system, NULL, name);
    if (in_system)
        string_list_adopt(paths, in_system);
    add_candidates(&reading->cuda_folders, name, paths);
}

static void find_on_controller(struct reading *reading, const struct dependent *dependent,
                               const struct string_list *versions, struct link_need *need)
{
    AUTO(string_list) paths = {0};
    list_candidates(reading, dependent, need->library, &paths);
    for (size_t i = 0; i < paths.count && need->file == LINK_NONE; i++) {
        AUTO(binary) library = {0};
        if (!binary_is_for(paths.items[i], reading->graph->processor) ||
            !binary_read(paths.items[i], &library))
            continue;
        need->lacks_versions = !versions_suffice(&library.defined_versions, versions);
        if (!need->lacks_versions)
            need->file = add_file(
                reading, (struct place){dependent->place.bundle, paths.items[i], false, dependent});
    }
}

static void add_needs(struct reading *reading, size_t index, const struct dependent *dependent)
{
    struct link_graph *graph = reading->graph;
    const struct binary *binary = dependent->binary;
    AUTO(string_list) on_host = {0};
    for (const struct dependent *rpath_owner = dependent; rpath_owner;
         rpath_owner = next_rpath_owner(dependent, rpath_owner)) {
        for (size_t i = 0; i < rpath_owner->binary->run_path.count; i++) {
            const char *folder = rpath_owner->binary->run_path.items[i];
            if (*folder == '/' && !string_list_contains(&on_host, folder))
                string_list_add(&on_host, folder);
        }
    }
    for (size_t i = 0; i < binary->need_count && graph->question_count < MAX_QUESTIONS; i++) {
        const char *name = binary->needs[i].library;
        const struct string_list *versions = &binary->needs[i].versions;
        if (strchr(name, '/'))
            continue;
        struct link_need need = {xstrdup(name), LINK_NONE,
                                 .file = find_shipped(reading, dependent, name)};
        if (need.file == LINK_NONE) {
            need.question = add_question(graph, &binary->needs[i], &on_host);
            if (library_is_sent_alone(library_kind_of(name)))
                find_on_controller(reading, dependent, versions, &need);
        }
        if (need.file != LINK_NONE)
            need.lacks_versions =
                !versions_suffice(&graph->files[need.file].defined_versions, versions);
        *APPEND(graph->files[index].needs, graph->files[index].need_count) = need;
    }
}

/* Source trees often carry tools for several processors, so only the likely ones must fit. */
static size_t add_foreign(struct link_graph *graph, const struct bundle *bundle, const char *name,
                          const char *location, const char *processor)
{
    *APPEND(graph->files, graph->file_count) =
        (struct linked_file){xstrdup(name),
                             xstrdup(location),
                             bundle->source.description,
                             bundle->fix,
                             .is_vital = !strchr(name, '/') || text_starts_with(name, "bin/") ||
                                         string_list_contains(&bundle->run_programs, name),
                             .foreign_processor = processor};
    return graph->file_count - 1;
}

static size_t add_file(struct reading *reading, struct place place)
{
    struct link_graph *graph = reading->graph;
    const struct bundle *bundle = reading->bundles[place.bundle];
    const char *name = place.is_shipped ? place.location + strlen(reading->roots[place.bundle]) + 1
                                        : path_name(place.location);
    /* A host gets one library of a name, wherever it was first found. */
    for (size_t i = 0; i < graph->file_count; i++)
        if (place.is_shipped
                ? graph->files[i].owner && strcmp(graph->files[i].location, place.location) == 0
                : !graph->files[i].owner && strcmp(graph->files[i].name, name) == 0)
            return i;
    AUTO(binary) binary = {0};
    if (graph->file_count >= MAX_FILES || !binary_read(place.location, &binary))
        return LINK_NONE;
    if (strcmp(binary.processor, graph->processor) != 0)
        return binary.is_program && !place.loader
                   ? add_foreign(graph, bundle, name, place.location, binary.processor)
                   : LINK_NONE;
    size_t index = graph->file_count;
    struct linked_file *file = APPEND(graph->files, graph->file_count);
    *file = (struct linked_file){xstrdup(name), .location = xstrdup(place.location)};
    string_list_extend(&file->defined_versions, &binary.defined_versions);
    if (place.is_shipped) {
        bool is_nccl = strcmp(path_name(name), NCCL_LIBRARY) == 0;
        file->owner = bundle->source.description;
        file->fix = bundle->fix;
        file->gpu_code = binary_gpu_code(place.location);
        file->needs_gpu = is_nccl;
        file->is_vital = binary.is_program || (is_nccl && bundle == reading->with_nccl);
    }
    add_needs(reading, index, &(struct dependent){place, &binary});
    return index;
}

/* Programs, or the libraries that something may open by name. */
static void add_roots(struct reading *reading, size_t bundle, bool libraries)
{
    const struct source *source = &reading->bundles[bundle]->source;
    for (size_t i = 0; i < source->manifest.count; i++) {
        const struct manifest_entry *entry = &source->manifest.entries[i];
        bool is_library = strstr(path_name(entry->path), ".so");
        bool is_root = strcmp(path_name(entry->path), NCCL_LIBRARY) == 0
                           ? source_has_file(source, entry->path)
                           : entry->type == ENTRY_FILE && (is_library || entry->mode & S_IXUSR);
        if (!is_root || is_library != libraries ||
            text_starts_with_folder(entry->path, CONDA_EXPORTS))
            continue;
        AUTO_FREE char *location = xformat("%s/%s", reading->roots[bundle], entry->path);
        size_t index = add_file(reading, (struct place){bundle, location, true, NULL});
        if (index != LINK_NONE)
            reading->graph->files[index].is_root = true;
    }
}

void link_graph_make(const struct bundle_list *list, struct link_graph *graph)
{
    const struct bundle *const *bundles = list->items;
    size_t count = list->count;
    struct reading reading = {graph, bundles, xcalloc(count + 1, sizeof(char *)), .count = count,
                              .with_nccl = list->with_nccl};
    graph->processor = count ? bundles[0]->processor : NATIVE_PROCESSOR;
    AUTO(string_list) variables = variables_of_process();
    AUTO_FREE char *cuda = cuda_home_find(&variables);
    search_path_split(variables_get(&variables, "LD_LIBRARY_PATH"), NULL, &reading.listed_folders);
    if (cuda) {
        string_list_addf(&reading.cuda_folders, "%s/lib64", cuda);
        string_list_addf(&reading.cuda_folders, "%s/lib", cuda);
    }
    for (size_t i = 0; i < count; i++) {
        char *real = realpath(bundles[i]->source.folder, NULL);
        reading.roots[i] = real ? real : xstrdup(bundles[i]->source.folder);
    }
    /* Programs first, so that a library is read with the run path that it inherits from them. */
    for (size_t i = 0; i < count; i++)
        add_roots(&reading, i, false);
    for (size_t i = 0; i < count; i++)
        add_roots(&reading, i, true);
    for (size_t i = 0; i < count; i++)
        free(reading.roots[i]);
    free(reading.roots);
    string_list_release(&reading.cuda_folders);
    string_list_release(&reading.listed_folders);
    library_search_release(&reading.system);
}
