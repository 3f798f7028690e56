/* Reads what the supplies' programs and libraries need, and finds each need on the controller. */
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/libraries.h"
#include "common/text.h"
#include "software_private.h"

/* Bounds the work that a tree from a build host can cause. */
enum {
    MAX_FILES = 20000,
    MAX_QUESTIONS = 5000,
};

struct reading {
    struct link_graph *graph;
    const struct supply *const *supplies;
    char **roots; /* each supply's folder, with links resolved */
    size_t count;
    struct library_search search;
    struct string_list cuda_folders;
};

/* Where a file is: in a supply, at a path below its root; or elsewhere on the controller. */
struct place {
    size_t supply; /* for a file elsewhere, the one that led to it */
    const char *location;
    bool is_shipped;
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

/* A link that leads out of the tree would dangle on the hosts. */
static size_t shipped_in(struct reading *reading, size_t supply, const char *folder,
                         const char *name)
{
    const struct source *source = &reading->supplies[supply]->source;
    const char *root = reading->roots[supply];
    char *real = realpath(folder, NULL);
    char *location = xformat("%s/%s", real ? real : "", name);
    size_t file = LINK_NONE;
    if (text_starts_with(location, root) && location[strlen(root)] == '/') {
        const struct manifest_entry *entry =
            manifest_find(&source->manifest, location + strlen(root) + 1);
        if (entry && !(entry->target && *entry->target == '/'))
            file = add_file(reading, (struct place){supply, location, true});
    }
    free(location);
    free(real);
    return file;
}

static size_t find_shipped(struct reading *reading, struct place needer,
                           const struct binary *binary, const char *name)
{
    struct string_list beside = {0};
    char *origin = path_parent(needer.location);
    size_t file = LINK_NONE;
    if (needer.is_shipped)
        run_path_expand(binary, origin, &beside);
    for (size_t i = 0; i < reading->count && file == LINK_NONE; i++) {
        const char *const folders[] = {reading->supplies[i]->nccl_folder, "lib", "lib64"};
        for (size_t j = !folders[0]; j < COUNT_OF(folders) && file == LINK_NONE; j++) {
            char *folder = xformat("%s/%s", reading->roots[i], folders[j]);
            file = shipped_in(reading, i, folder, name);
            free(folder);
        }
    }
    /* An absolute run path that leads into the tree does so only on the controller. */
    for (size_t i = 0; i < beside.count && file == LINK_NONE; i++)
        if (!string_list_contains(&binary->run_path, beside.items[i]))
            file = shipped_in(reading, needer.supply, beside.items[i], name);
    free(origin);
    string_list_release(&beside);
    return file;
}

static size_t find_on_controller(struct reading *reading, struct place needer,
                                 const struct binary *binary, const char *name)
{
    const struct supply *supply = reading->supplies[needer.supply];
    struct string_list folders = {0};
    char *location = NULL;
    if (supply->libraries) {
        /* Built on a host, which thus cannot make us send it a file of its choosing. */
        string_list_add(&folders, supply->libraries);
        location = library_in(&folders, name);
    } else {
        char *real = realpath(needer.location, NULL);
        char *origin = path_parent(real ? real : needer.location);
        run_path_expand(binary, origin, &folders);
        string_list_adopt(&folders, origin);
        location = library_find(&reading->search, &folders, name);
        location = location ? location : library_in(&reading->cuda_folders, name);
        free(real);
    }
    size_t file =
        location ? add_file(reading, (struct place){needer.supply, location, false}) : LINK_NONE;
    free(location);
    string_list_release(&folders);
    return file;
}

static void add_needs(struct reading *reading, size_t index, struct place place,
                      const struct binary *binary)
{
    struct link_graph *graph = reading->graph;
    struct string_list on_host = {0};
    for (size_t i = 0; i < binary->run_path.count; i++)
        if (*binary->run_path.items[i] == '/')
            string_list_add(&on_host, binary->run_path.items[i]);
    for (size_t i = 0; i < binary->need_count && graph->question_count < MAX_QUESTIONS; i++) {
        const char *name = binary->needs[i].library;
        if (strchr(name, '/'))
            continue;
        struct link_need need = {xstrdup(name), LINK_NONE,
                                 find_shipped(reading, place, binary, name)};
        if (need.file == LINK_NONE) {
            need.question = add_question(graph, &binary->needs[i], &on_host);
            if (library_travels_alone(library_kind_of(name)))
                need.file = find_on_controller(reading, place, binary, name);
        }
        *APPEND(graph->files[index].needs, graph->files[index].need_count) = need;
    }
    string_list_release(&on_host);
}

static size_t add_file(struct reading *reading, struct place place)
{
    struct link_graph *graph = reading->graph;
    const struct supply *supply = reading->supplies[place.supply];
    const char *name = place.is_shipped ? place.location + strlen(reading->roots[place.supply]) + 1
                                        : path_name(place.location);
    /* A host gets one library of a name, wherever it was first found. */
    for (size_t i = 0; i < graph->file_count; i++)
        if (place.is_shipped
                ? graph->files[i].owner && strcmp(graph->files[i].location, place.location) == 0
                : !graph->files[i].owner && strcmp(graph->files[i].name, name) == 0)
            return i;
    struct binary binary;
    if (graph->file_count >= MAX_FILES || !binary_read(place.location, &binary))
        return LINK_NONE;
    size_t index = graph->file_count;
    struct linked_file *file = APPEND(graph->files, graph->file_count);
    *file = (struct linked_file){xstrdup(name), .location = xstrdup(place.location)};
    if (place.is_shipped) {
        bool is_nccl = strcmp(path_name(name), NCCL_LIBRARY) == 0;
        file->owner = supply->source.description;
        file->remedy = supply->remedy;
        file->gpu_code = binary_gpu_code(place.location);
        file->needs_gpu = is_nccl;
        file->is_vital = binary.is_program || (is_nccl && supply->nccl_folder);
    }
    add_needs(reading, index, place, &binary);
    binary_release(&binary);
    return index;
}

/* Programs, and the libraries that something may open by name. */
static void add_roots(struct reading *reading, size_t supply)
{
    const struct manifest *manifest = &reading->supplies[supply]->source.manifest;
    for (size_t i = 0; i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->entries[i];
        bool is_nccl = strcmp(path_name(entry->path), NCCL_LIBRARY) == 0;
        if (!is_nccl && (entry->type != ENTRY_FILE ||
                         (!(entry->mode & S_IXUSR) && !strstr(path_name(entry->path), ".so"))))
            continue;
        char *location = xformat("%s/%s", reading->roots[supply], entry->path);
        size_t index = add_file(reading, (struct place){supply, location, true});
        if (index != LINK_NONE)
            reading->graph->files[index].is_root = true;
        free(location);
    }
}

void link_graph_make(const struct supply *const *supplies, size_t count, struct link_graph *graph)
{
    struct reading reading = {graph, supplies, xcalloc(count + 1, sizeof(char *)), .count = count};
    struct string_list variables = controller_variables();
    char *cuda = cuda_home_find(&variables);
    search_path_split(variables_get(&variables, "LD_LIBRARY_PATH"), NULL, &reading.search.folders);
    if (cuda) {
        string_list_addf(&reading.cuda_folders, "%s/lib64", cuda);
        string_list_addf(&reading.cuda_folders, "%s/lib", cuda);
    }
    for (size_t i = 0; i < count; i++) {
        char *real = realpath(supplies[i]->source.folder, NULL);
        reading.roots[i] = real ? real : xstrdup(supplies[i]->source.folder);
    }
    for (size_t i = 0; i < count; i++)
        add_roots(&reading, i);
    for (size_t i = 0; i < count; i++)
        free(reading.roots[i]);
    free(reading.roots);
    string_list_release(&reading.cuda_folders);
    library_search_release(&reading.search);
    free(cuda);
    string_list_release(&variables);
}
