/* The software that a host has of its own: what lies under the prefix counts only when named. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../facts/nccl_settings.h"
#include "../facts/programs.h"
#include "../prefix.h"
#include "../tasks.h"
#include "common/files.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/manifest.h"
#include "common/nccl_install.h"
#include "common/open_mpi.h"
#include "common/text.h"

struct taking {
    const char *prefix;
    struct string_list variables;
    struct library_search search;
    struct memo memo;
    char *facts[FACT_COUNT];
    char *nccl_library;
};

static char *program_find(const struct taking *taking, const char *name)
{
    struct string_list folders = {0};
    search_path_split(variables_get(&taking->variables, "PATH"), taking->prefix, &folders);
    text_split("/usr/bin /usr/local/nvidia/bin", " ", &folders);
    char *path = program_find_in(&folders, name);
    string_list_release(&folders);
    return path;
}

static void take_glibc(struct taking *taking)
{
    char *path = library_find(&taking->search, NULL, "libc.so.6");
    struct binary glibc;
    if (path && binary_read(path, &glibc)) {
        taking->facts[FACT_GLIBC_MINOR] = xformat("%u", glibc_minor_in(&glibc.defined_versions));
        binary_release(&glibc);
    }
    free(path);
}

static void take_mpi(struct taking *taking, const char *home)
{
    static const char *const debian_home[] = {"/usr/lib/*-linux-gnu/openmpi"};
    struct mpi_install mpi;
    if (!mpi_find(&taking->variables, home, taking->prefix, &taking->memo, &mpi))
        return;
    struct string_list homes = {0};
    if (mpi_home_is_system(mpi.home))
        paths_matching(debian_home, COUNT_OF(debian_home), &homes);
    taking->facts[FACT_MPI_BUILD_HOME] = xstrdup(homes.count ? homes.items[0] : mpi.home);
    taking->facts[FACT_MPI_LAYOUT] = xformat("%u", mpi_layout(mpi.home));
    taking->facts[FACT_MPIRUN] = mpi.mpirun;
    taking->facts[FACT_MPI_HOME] = mpi.home;
    taking->facts[FACT_MPI_VERSION] = mpi.version;
    string_list_release(&homes);
}

static void take_nccl(struct taking *taking, const char *home, bool with_gpus)
{
    struct nccl_install nccl;
    if (!nccl_find(&taking->variables, home, taking->prefix, &nccl))
        return;
    taking->facts[FACT_NCCL_VERSION] = nccl.version;
    taking->facts[FACT_NCCL_BUILD_HOME] = nccl.home;
    taking->facts[FACT_NCCL_FOLDER] = nccl.is_unlisted ? path_parent(nccl.library) : NULL;
    taking->facts[FACT_NCCL_GPU_CODE] = with_gpus ? binary_gpu_code(nccl.library) : NULL;
    taking->nccl_library = nccl.library;
}

/* Without `is_deployed`, what lies under the prefix may be about to go. */
static void state_ranks_nccl(struct task_call *call, const struct taking *taking,
                             const struct environment *ranks, bool is_deployed)
{
    struct string_list variables = login_variables(ranks);
    struct library_search search = {0};
    search_path_split(
        variables_get(is_deployed ? &variables : &taking->variables, "LD_LIBRARY_PATH"),
        is_deployed ? NULL : taking->prefix, &search.folders);
    char *loaded = is_deployed ? library_find(&search, NULL, NCCL_LIBRARY) : NULL;
    state_nccl_library(&(struct sheet){call, &variables},
                       is_deployed ? loaded : taking->nccl_library, &search.folders, !is_deployed);
    free(loaded);
    library_search_release(&search);
    string_list_release(&variables);
}

static void state_programs(struct task_call *call)
{
    while (wire_more(&call->arguments)) {
        AUTO(program_request) program = program_request_get(&call->arguments);
        AUTO(string_list) variables = login_variables(&program.environment);
        state_program(&(struct sheet){call, &variables}, program.run, program.path);
    }
}

static void state_toolkit(struct task_call *call, const char *home)
{
    static const char definition[] = "#define CUDART_VERSION";
    if (!home)
        return;
    struct sheet sheet = {call, NULL};
    struct buffer header = {0};
    struct error ignored;
    char *path = xformat("%s/include/cuda_runtime_api.h", home);
    file_read(path, 16384, &header, &ignored); /* it is near the start of a long file */
    const char *found = strstr(buffer_text(&header), definition);
    unsigned long number = found ? strtoul(found + strlen(definition), NULL, 10) : 0;
    char *version = xformat("%lu.%lu", number / 1000, number % 1000 / 10);
    state(&sheet, home, "cuda/home");
    if (number)
        state(&sheet, version, "cuda/version");
    free(version);
    free(path);
    buffer_release(&header);
}

/* By the library's file, not the kernel's module: a compatibility package makes it the newer. */
static void take_driver(struct taking *taking)
{
    static const char start[] = "libcuda.so.";
    char *path = library_find(&taking->search, NULL, "libcuda.so.1");
    char *real = path ? realpath(path, NULL) : NULL;
    if (real && text_starts_with(path_name(real), start) &&
        strchr(path_name(real) + strlen(start), '.'))
        taking->facts[FACT_DRIVER] = xstrdup(path_name(real) + strlen(start));
    free(real);
    free(path);
}

/* nvidia-smi can take seconds, and GPUs change only with a restart. */
static void take_architectures(struct taking *taking)
{
    struct string_list words = {0};
    struct buffer boot = {0};
    struct error ignored;
    char *program = program_find(taking, "nvidia-smi");
    if (!program)
        return;
    string_list_adopt(&words, program);
    text_split("--query-gpu=compute_cap --format=csv,noheader", " ", &words);
    file_read("/proc/sys/kernel/random/boot_id", 64, &boot, &ignored);
    char *answer = memo_ask(&taking->memo, &words, &taking->variables, buffer_text(&boot));
    struct string_list lines = {0};
    struct string_list distinct = {0};
    text_split(answer ? answer : "", "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *dot = strchr(lines.items[i], '.');
        if (dot)
            memmove(dot, dot + 1, strlen(dot));
        if (dot && !string_list_contains(&distinct, lines.items[i]))
            string_list_add(&distinct, lines.items[i]);
    }
    taking->facts[FACT_ARCHITECTURES] = string_list_join(&distinct, " ");
    string_list_release(&distinct);
    string_list_release(&lines);
    free(answer);
    buffer_release(&boot);
    string_list_release(&words);
}

/* Takes over `path`, which may be NULL. */
static char *identify(char *path)
{
    struct stat status;
    char *identity = path && stat(path, &status) == 0
                         ? xformat("%jd-%jd", (intmax_t)status.st_size, (intmax_t)status.st_mtime)
                         : NULL;
    free(path);
    return identity;
}

static void take_compilers(struct taking *taking)
{
    char *cuda = cuda_home_find(&taking->variables);
    char *compiler = program_find(taking, "cc");
    taking->facts[FACT_CUDA_HOME] = cuda;
    taking->facts[FACT_COMPILER] = identify(compiler ? compiler : program_find(taking, "gcc"));
    taking->facts[FACT_CUDA_COMPILER] = identify(cuda ? xformat("%s/bin/nvcc", cuda) : NULL);
}

int task_inventory(struct task_call *call, UNUSED struct error *error)
{
    static struct taking taking;
    taking.prefix = call->site->prefix;
    AUTO(inventory_request) request = inventory_request_get(&call->arguments);
    taking.variables = login_variables(&request.environment);
    char *memo_path = prefix_host_path(call->site, "answers");
    char *folder = path_parent(memo_path);
    if (!request.verify)
        memo_load(memo_path, &taking.memo);
    search_path_split(variables_get(&taking.variables, "LD_LIBRARY_PATH"), taking.prefix,
                      &taking.search.folders);
    take_glibc(&taking);
    take_compilers(&taking);
    take_mpi(&taking, request.mpi_home);
    take_nccl(&taking, request.nccl_home, request.with_gpus);
    if (request.with_gpus) {
        take_driver(&taking);
        take_architectures(&taking);
    }
    struct error ignored;
    if (!call->dry_run && taking.memo.has_grown &&
        prefix_inspect(call->site, &ignored) == PREFIX_OURS &&
        folder_make(folder, 0700, &ignored) == 0)
        memo_store(memo_path, &taking.memo);
    for (size_t i = 0; i < FACT_COUNT; i++)
        wire_put_text(&call->output, taking.facts[i] ? taking.facts[i] : "");
    state_ranks_nccl(call, &taking, &request.ranks, request.is_deployed);
    state_toolkit(call, taking.facts[FACT_CUDA_HOME]);
    state_programs(call);
    free(memo_path);
    free(folder);
    return 0;
}
