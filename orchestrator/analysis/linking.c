#include "analysis/linking.h"

#include <stdlib.h>
#include <string.h>

#include "common/libraries.h"
#include "common/text.h"

struct walk {
    const struct link_graph *graph;
    const uint8_t *answers;
    const struct inventory *host;
    bool force;
    bool *wanted;
    struct findings *findings;
    const struct linked_file *root;
    bool *visited;
    struct string_list reported;
    bool is_fit;
};

/* Once for an owner and a subject, however many of its programs share the fault. */
PRINTF_LIKE(5)
static void report(struct walk *walk, const char *id, const char *subject, const char *remedy,
                   const char *format, ...)
{
    const struct linked_file *root = walk->root;
    char *key = xformat("%s %s", root->owner, subject);
    if (!string_list_contains(&walk->reported, key)) {
        va_list args;
        va_start(args, format);
        char *fault = xvformat(format, args);
        va_end(args);
        bool is_error = root->is_vital && !walk->force;
        char *fix = xformat("%s%s", remedy, is_error ? "; or try anyway with --force" : "");
        findings_add(walk->findings, is_error ? SEVERITY_ERROR : SEVERITY_WARNING, id,
                     walk->host->host, fix, "%s of %s %s", root->name, root->owner, fault);
        walk->is_fit &= !is_error;
        string_list_add(&walk->reported, key);
        free(fix);
        free(fault);
    }
    free(key);
}

static void report_lack(struct walk *walk, const struct link_need *need, enum library_kind kind)
{
    const char *name = need->library;
    bool is_outdated = walk->answers[need->question] == LIBRARY_OUTDATED;
    unsigned glibc = glibc_minor_in(&walk->graph->questions[need->question].versions);
    if (kind == LIBRARY_GLIBC && is_outdated && !glibc_suffices(walk->host, glibc))
        report(walk, "library-missing", "glibc", walk->root->remedy,
               "needs glibc 2.%u, and the host has 2.%s", glibc,
               walk->host->facts[FACT_GLIBC_MINOR]);
    else if (kind == LIBRARY_GLIBC)
        report(walk, "library-missing", "glibc", walk->root->remedy,
               "needs a newer glibc than the host's, for %s", name);
    else if (kind == LIBRARY_DRIVER)
        report(walk, "driver-too-old", name, "install NVIDIA's driver with its libraries",
               "needs the driver's %s, which the host lacks", name);
    else if (kind == LIBRARY_OPEN_MPI || kind == LIBRARY_NCCL)
        report(walk, "library-missing", name,
               kind == LIBRARY_NCCL ? "name an NCCL that has it in [nccl] home"
                                    : "name an Open MPI that has it in [mpi] home",
               "needs %s, which the chosen %s lacks", name,
               kind == LIBRARY_NCCL ? "NCCL" : "Open MPI");
    else
        report(walk, "library-missing", name,
               "put it in an artifact's lib/, or on this machine's LD_LIBRARY_PATH",
               "needs %s%s, which neither the host nor the controller has",
               is_outdated ? "a newer " : "", name);
}

static void judge_gpus(struct walk *walk, const struct linked_file *file)
{
    static const char runtime[] = "libcudart.so.";
    const char *driver = walk->host->facts[FACT_DRIVER];
    const char *gpus = walk->host->facts[FACT_ARCHITECTURES];
    if (file->gpu_code && *file->gpu_code && !*gpus)
        findings_add(walk->findings, SEVERITY_UNKNOWN, "gpu-architecture", walk->host->host,
                     "put nvidia-smi on the PATH; it tells from driver 510 on",
                     "whether there is code for these GPUs could not be checked");
    else if (file->gpu_code && !gpu_code_fits(file->gpu_code, gpus))
        report(walk, "gpu-architecture", "code", walk->root->remedy,
               "has code for the GPU architectures %s, and the host's is %s", file->gpu_code, gpus);
    for (size_t i = 0; i < file->need_count; i++) {
        const char *name = file->needs[i].library;
        unsigned cuda =
            text_starts_with(name, runtime) ? leading_number(name + strlen(runtime)) : 0;
        if (!driver_runs_cuda(driver, cuda))
            report(walk, "driver-too-old", "driver", walk->root->remedy,
                   "is for CUDA %u, which the driver %s cannot run", cuda, driver);
    }
}

static void visit(struct walk *walk, size_t index)
{
    const struct linked_file *file = &walk->graph->files[index];
    if (walk->visited[index])
        return;
    walk->visited[index] = true;
    if (walk->host->has_gpu)
        judge_gpus(walk, file);
    for (size_t i = 0; i < file->need_count; i++) {
        const struct link_need *need = &file->needs[i];
        enum library_kind kind = library_kind_of(need->library);
        bool is_for_gpus = kind == LIBRARY_DRIVER || kind == LIBRARY_NCCL || kind == LIBRARY_CUDA;
        bool is_shipped = need->question == LINK_NONE;
        if ((is_for_gpus && !walk->host->has_gpu) ||
            (!is_shipped && walk->answers[need->question] == LIBRARY_PRESENT))
            continue;
        if (need->file == LINK_NONE) {
            report_lack(walk, need, kind);
            continue;
        }
        if (!is_shipped && kind == LIBRARY_RDMA &&
            walk->answers[need->question] == LIBRARY_OUTDATED)
            findings_add(walk->findings, SEVERITY_WARNING, "socket-fallback", walk->host->host,
                         "if NCCL does not use RDMA, update rdma-core or build on a host",
                         "%s needs a newer %s, and that copy hides the host's from NCCL",
                         walk->root->owner, need->library);
        walk->wanted[need->file] |= !is_shipped;
        visit(walk, need->file);
    }
}

bool linking_judge(const struct link_graph *graph, const uint8_t *answers,
                   const struct inventory *host, bool force, bool *wanted,
                   struct findings *findings)
{
    struct walk walk = {graph, answers, host, force, wanted, findings, .is_fit = true};
    walk.visited = xcalloc(graph->file_count + 1, sizeof(bool));
    /* Vital files first, so that a fault that they share with others is an error. */
    for (int vital = 1; vital >= 0; vital--) {
        for (size_t i = 0; i < graph->file_count; i++) {
            walk.root = &graph->files[i];
            if (walk.root->is_root && walk.root->is_vital == vital &&
                (host->has_gpu || !walk.root->needs_gpu))
                visit(&walk, i);
        }
    }
    string_list_release(&walk.reported);
    free(walk.visited);
    return walk.is_fit;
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
