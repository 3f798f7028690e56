#include "plan/linking.h"

#include <stdlib.h>
#include <string.h>

#include "common/libraries.h"
#include "common/sha256.h"
#include "common/text.h"

enum {
    NAME_DIGITS = 8
};

struct mark {
    bool is_visited;
    bool cannot_load;
    bool is_collected;
};

/* The file that needs the newest glibc, of all that one owner's programs load. */
struct glibc_need {
    const struct linked_file *root;
    const struct linked_file *file;
    unsigned minor;
};

struct walk {
    const struct link_graph *graph;
    const uint8_t *answers;
    const struct inventory *host;
    bool force;
    bool *wanted;
    struct findings *findings;
    const struct linked_file *root;
    struct mark *marks;
    struct string_list reported;
    struct glibc_need *glibc_needs;
    size_t glibc_need_count;
    bool is_fit;
};

/* Once for an owner and a topic, however many of its programs share the fault. */
PRINTF_LIKE(5)
static void report(struct walk *walk, enum finding_id id, const char *topic, const char *fix,
                   const char *format, ...)
{
    const struct linked_file *root = walk->root;
    AUTO_FREE char *key = xformat("%s %s", root->owner, topic);
    if (!string_list_contains(&walk->reported, key)) {
        va_list args;
        va_start(args, format);
        AUTO_FREE char *fault = xvformat(format, args);
        va_end(args);
        bool is_error = root->is_vital && !walk->force;
        AUTO_FREE char *advice =
            xformat("%s%s", fix, is_error ? "; or try anyway with --force" : "");
        AUTO_FREE char *subject = strcmp(root->name, root->owner) == 0
                                      ? xstrdup(root->name)
                                      : xformat("%s of %s", root->name, root->owner);
        findings_add(walk->findings, is_error ? SEVERITY_ERROR : SEVERITY_WARNING, id,
                     walk->host->host, advice, "%s %s", subject, fault);
        walk->is_fit &= !is_error;
        string_list_add(&walk->reported, key);
    }
}

static void report_doubt(struct walk *walk, const char *library)
{
    if (string_list_contains(&walk->reported, library))
        return;
    string_list_add(&walk->reported, library);
    findings_add(walk->findings, SEVERITY_UNKNOWN, FINDING_LIBRARY_MISSING, walk->host->host, "",
                 "%s of %s needs %s, which is lacking unless a build brings it", walk->root->name,
                 walk->root->owner, library);
}

static void note_glibc_need(struct walk *walk, const struct linked_file *file, unsigned minor)
{
    struct glibc_need *greatest = NULL;
    for (size_t i = 0; i < walk->glibc_need_count && !greatest; i++)
        if (strcmp(walk->glibc_needs[i].root->owner, walk->root->owner) == 0)
            greatest = &walk->glibc_needs[i];
    if (!greatest)
        greatest = APPEND(walk->glibc_needs, walk->glibc_need_count);
    if (!greatest->root ||
        (minor > greatest->minor && walk->root->is_vital == greatest->root->is_vital))
        *greatest = (struct glibc_need){walk->root, file, minor};
}

static void report_glibc_needs(struct walk *walk)
{
    const char *own = walk->host->facts[FACT_GLIBC_MINOR];
    for (size_t i = 0; i < walk->glibc_need_count; i++) {
        const struct glibc_need *need = &walk->glibc_needs[i];
        AUTO_FREE char *through =
            need->file == need->root
                ? xstrdup("")
                : xformat("loads %s%s, which ", need->file->owner ? "" : "the controller's ",
                          need->file->name);
        walk->root = need->root;
        report(walk, FINDING_LIBRARY_MISSING, "glibc", need->root->fix,
               "%sneeds glibc 2.%u, and the host has 2.%s", through, need->minor, own);
    }
}

static void report_lack(struct walk *walk, const struct linked_file *file,
                        const struct link_need *need)
{
    enum library_kind kind = library_kind_of(need->library);
    const char *name = need->library;
    if (walk->graph->awaits_a_build && kind != LIBRARY_GLIBC && kind != LIBRARY_DRIVER) {
        report_doubt(walk, name);
        return;
    }
    if (need->question == LINK_NONE) {
        report(walk, FINDING_LIBRARY_MISSING, name, "replace that copy, or remove it",
               "needs a newer %s than the one in %s", name, walk->graph->files[need->file].owner);
        return;
    }
    bool is_outdated = need->lacks_versions || walk->answers[need->question] == LIBRARY_OUTDATED;
    unsigned glibc = glibc_minor_in(&walk->graph->questions[need->question].versions);
    if (kind == LIBRARY_GLIBC && is_outdated && !glibc_suffices(walk->host, glibc))
        note_glibc_need(walk, file, glibc);
    else if (kind == LIBRARY_GLIBC)
        report(walk, FINDING_LIBRARY_MISSING, "part of glibc", walk->root->fix,
               "needs a newer glibc than the host's, for %s", name);
    else if (kind == LIBRARY_DRIVER)
        report(walk, FINDING_DRIVER_TOO_OLD, name, "install NVIDIA's driver with its libraries",
               "needs the driver's %s, which the host lacks", name);
    else if (kind == LIBRARY_OPEN_MPI || kind == LIBRARY_NCCL)
        report(walk, FINDING_LIBRARY_MISSING, name,
               kind == LIBRARY_NCCL ? "name an NCCL that has it in [nccl] home"
                                    : "name an Open MPI that has it in [mpi] home",
               "needs %s, which the chosen %s lacks", name,
               kind == LIBRARY_NCCL ? "NCCL" : "Open MPI");
    else
        report(walk, FINDING_LIBRARY_MISSING, name,
               "put it in an artifact's lib/, or on this machine's LD_LIBRARY_PATH",
               "needs %s%s, which neither the host nor the controller has",
               is_outdated ? "a newer " : "", name);
}

static void check_gpu_code(struct walk *walk, const struct linked_file *file)
{
    static const char runtime[] = "libcudart.so.";
    const char *driver = walk->host->facts[FACT_DRIVER];
    const char *gpus = walk->host->facts[FACT_ARCHITECTURES];
    if (file->gpu_code && *file->gpu_code && !*gpus)
        findings_add(walk->findings, SEVERITY_UNKNOWN, FINDING_GPU_ARCHITECTURE, walk->host->host,
                     "put nvidia-smi on the PATH; it tells from driver 510 on",
                     "whether there is code for these GPUs could not be checked");
    else if (file->gpu_code && !gpu_code_fits(file->gpu_code, gpus))
        report(walk, FINDING_GPU_ARCHITECTURE, "code", walk->root->fix,
               "has code for the GPU architectures %s, and the host's is %s", file->gpu_code, gpus);
    for (size_t i = 0; i < file->need_count; i++) {
        const char *name = file->needs[i].library;
        unsigned cuda =
            text_starts_with(name, runtime) ? leading_number(name + strlen(runtime)) : 0;
        if (!driver_runs_cuda(driver, cuda))
            report(walk, FINDING_DRIVER_TOO_OLD, "driver", walk->root->fix,
                   "is for CUDA %u, which the driver %s cannot run", cuda, driver);
    }
}

static bool is_ours_to_meet(const struct walk *walk, const struct link_need *need)
{
    enum library_kind kind = library_kind_of(need->library);
    bool is_for_gpus = kind == LIBRARY_DRIVER || kind == LIBRARY_NCCL || kind == LIBRARY_CUDA;
    return (walk->host->has_gpu || !is_for_gpus) &&
           (need->question == LINK_NONE || walk->answers[need->question] != LIBRARY_PRESENT);
}

static bool can_be_met(const struct link_need *need)
{
    return need->file != LINK_NONE && !need->lacks_versions;
}

static void visit(struct walk *walk, size_t index)
{
    const struct linked_file *file = &walk->graph->files[index];
    if (walk->marks[index].is_visited)
        return;
    walk->marks[index].is_visited = true;
    if (file->foreign_processor)
        report(walk, FINDING_CPU_ARCHITECTURE, "processor", file->fix,
               "is built for %s, and the host is %s", file->foreign_processor,
               walk->graph->processor);
    if (walk->host->has_gpu)
        check_gpu_code(walk, file);
    for (size_t i = 0; i < file->need_count; i++) {
        const struct link_need *need = &file->needs[i];
        if (!is_ours_to_meet(walk, need))
            continue;
        if (can_be_met(need)) {
            visit(walk, need->file);
        } else {
            report_lack(walk, file, need);
            walk->marks[index].cannot_load = true;
        }
    }
}

/* One step from files that cannot load to those that need them. Libraries may form cycles. */
static bool spread_failures(struct walk *walk)
{
    bool has_spread = false;
    for (size_t i = walk->graph->file_count; i-- > 0;) {
        const struct linked_file *file = &walk->graph->files[i];
        for (size_t j = 0; j < file->need_count && !walk->marks[i].cannot_load; j++) {
            const struct link_need *need = &file->needs[j];
            if (can_be_met(need) && walk->marks[need->file].cannot_load &&
                is_ours_to_meet(walk, need))
                walk->marks[i].cannot_load = has_spread = true;
        }
    }
    return has_spread;
}

/* What is sent hides the host's copy from every program, so nothing is sent in vain. */
static void collect(struct walk *walk, size_t index)
{
    const struct linked_file *file = &walk->graph->files[index];
    if (walk->marks[index].is_collected ||
        (walk->marks[index].cannot_load && !walk->root->is_vital))
        return;
    walk->marks[index].is_collected = true;
    for (size_t i = 0; i < file->need_count; i++) {
        const struct link_need *need = &file->needs[i];
        bool is_shipped = need->question == LINK_NONE;
        if (!is_ours_to_meet(walk, need) || !can_be_met(need) ||
            (!is_shipped && walk->marks[need->file].cannot_load))
            continue;
        if (!is_shipped && library_kind_of(need->library) == LIBRARY_RDMA &&
            walk->answers[need->question] == LIBRARY_OUTDATED)
            findings_add(walk->findings, SEVERITY_WARNING, FINDING_SOCKET_FALLBACK,
                         walk->host->host,
                         "if NCCL does not use RDMA, update rdma-core or build on a host",
                         "%s needs a newer %s, and that copy hides the host's from NCCL",
                         walk->root->owner, need->library);
        walk->wanted[need->file] |= !is_shipped;
        collect(walk, need->file);
    }
}

/* Vital files first, so that a fault that they share with others is an error. */
static void from_each_root(struct walk *walk, void (*go)(struct walk *, size_t))
{
    for (int vital = 1; vital >= 0; vital--) {
        for (size_t i = 0; i < walk->graph->file_count; i++) {
            walk->root = &walk->graph->files[i];
            if (walk->root->is_root && walk->root->is_vital == vital &&
                (walk->host->has_gpu || !walk->root->needs_gpu))
                go(walk, i);
        }
    }
}

bool linking_check(const struct link_graph *graph, const uint8_t *answers,
                   const struct inventory *host, bool force, bool *wanted,
                   struct findings *findings)
{
    struct walk walk = {graph, answers, host, force, wanted, findings, .is_fit = true};
    walk.marks = xcalloc(graph->file_count + 1, sizeof(*walk.marks));
    from_each_root(&walk, visit);
    report_glibc_needs(&walk);
    while (spread_failures(&walk))
        continue;
    from_each_root(&walk, collect);
    string_list_release(&walk.reported);
    free(walk.glibc_needs);
    free(walk.marks);
    return walk.is_fit;
}

struct string_list wanted_names(const struct link_graph *graph, const bool *wanted)
{
    struct string_list names = {0};
    for (size_t i = 0; i < graph->file_count; i++)
        if (wanted[i])
            string_list_add(&names, graph->files[i].name);
    if (names.count)
        string_list_sort(&names);
    return names;
}

char *library_tree_name(const struct string_list *names)
{
    if (!names->count)
        return NULL;
    AUTO_FREE char *all = string_list_join(names, "/");
    struct digest digest = sha256_of(all, strlen(all));
    return xformat(LIBRARY_TREE_START "%.*s", NAME_DIGITS, digest_to_text(&digest).hex);
}

void link_graph_release(struct link_graph *graph)
{
    for (size_t i = 0; i < graph->file_count; i++) {
        struct linked_file *file = &graph->files[i];
        for (size_t need = 0; need < file->need_count; need++)
            free(file->needs[need].library);
        free(file->needs);
        free(file->name);
        free(file->location);
        free(file->gpu_code);
        string_list_release(&file->defined_versions);
    }
    for (size_t i = 0; i < graph->question_count; i++) {
        free(graph->questions[i].library);
        string_list_release(&graph->questions[i].versions);
        string_list_release(&graph->questions[i].folders);
    }
    free(graph->files);
    free(graph->questions);
    *graph = (struct link_graph){0};
}
