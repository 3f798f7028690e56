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

struct inventory {
    const char *prefix;
    struct string_list variables;
    struct library_search search;
    struct memo memo;
    char *facts[FACT_COUNT];
    char *nccl_library;
};

static char *program_find(const struct inventory *inventory, const char *name)
{
    AUTO(string_list) folders = {0};
    search_path_split(variables_get(&inventory->variables, "PATH"), inventory->prefix, &folders);
    text_split("/usr/bin /usr/local/nvidia/bin", " ", &folders);
    return program_find_in(&folders, name);
}

static void take_glibc(struct inventory *inventory)
{
    AUTO_FREE char *path = library_find(&inventory->search, NULL, "libc.so.6");
    struct binary glibc;
    if (path && binary_read(path, &glibc)) {
        inventory->facts[FACT_GLIBC_MINOR] = xformat("%u", glibc_minor_in(&glibc.defined_versions));
        binary_release(&glibc);
    }
}

static void take_mpi(struct inventory *inventory, const char *home)
{
    static const char *const debian_home[] = {"/usr/lib/*-linux-gnu/openmpi"};
    struct mpi_install mpi;
    if (!mpi_find(&inventory->variables, home, inventory->prefix, &inventory->memo, &mpi))
        return;
    AUTO(string_list) homes = {0};
    if (mpi_home_is_system(mpi.home))
        paths_matching(debian_home, COUNT_OF(debian_home), &homes);
    inventory->facts[FACT_MPI_BUILD_HOME] = xstrdup(homes.count ? homes.items[0] : mpi.home);
    inventory->facts[FACT_MPI_LAYOUT] = xformat("%u", mpi_layout(mpi.home));
    inventory->facts[FACT_MPIRUN] = mpi.mpirun;
    inventory->facts[FACT_MPI_HOME] = mpi.home;
    inventory->facts[FACT_MPI_VERSION] = mpi.version;
}

static void take_nccl(struct inventory *inventory, const char *home, bool with_gpus)
{
    struct nccl_install nccl;
    if (!nccl_find(&inventory->variables, home, inventory->prefix, &nccl))
        return;
    inventory->facts[FACT_NCCL_VERSION] = nccl.version;
    inventory->facts[FACT_NCCL_BUILD_HOME] = nccl.home;
    inventory->facts[FACT_NCCL_FOLDER] = nccl.is_unlisted ? path_parent(nccl.library) : NULL;
    inventory->facts[FACT_NCCL_GPU_CODE] = with_gpus ? binary_gpu_code(nccl.library) : NULL;
    inventory->nccl_library = nccl.library;
}

/* Without `is_deployed`, what lies under the prefix may be about to go. */
static void put_ranks_nccl(struct task_call *call, const struct inventory *inventory,
                           const struct environment *ranks, bool is_deployed)
{
    AUTO(string_list) variables = login_variables(ranks);
    AUTO(library_search) search = {0};
    search_path_split(
        variables_get(is_deployed ? &variables : &inventory->variables, "LD_LIBRARY_PATH"),
        is_deployed ? NULL : inventory->prefix, &search.folders);
    AUTO_FREE char *loaded = is_deployed ? library_find(&search, NULL, NCCL_LIBRARY) : NULL;
    put_nccl_library(&(struct fact_writer){call, &variables},
                     is_deployed ? loaded : inventory->nccl_library, &search.folders, !is_deployed);
}

static void put_programs(struct task_call *call)
{
    while (wire_more(&call->arguments)) {
        AUTO(program_request) program = program_request_get(&call->arguments);
        AUTO(string_list) variables = login_variables(&program.environment);
        put_program(&(struct fact_writer){call, &variables}, program.run, program.path);
    }
}

static void put_toolkit(struct task_call *call, const char *home)
{
    static const char definition[] = "#define CUDART_VERSION";
    if (!home)
        return;
    struct fact_writer writer = {call, NULL};

    AUTO_FREE char *path = xformat("%s/include/cuda_runtime_api.h", home);
    AUTO_FREE char *header = file_start(path, 16384); /* it is near the start of a long file */
    const char *found = strstr(header, definition);
    unsigned long number = found ? strtoul(found + strlen(definition), NULL, 10) : 0;
    AUTO_FREE char *version = xformat("%lu.%lu", number / 1000, number % 1000 / 10);
    fact_put(&writer, home, "cuda/home");
    if (number)
        fact_put(&writer, version, "cuda/version");
}

/* By the library's file, not the kernel's module: a compatibility package makes it the newer. */
static void take_driver(struct inventory *inventory)
{
    static const char start[] = "libcuda.so.";
    AUTO_FREE char *path = library_find(&inventory->search, NULL, "libcuda.so.1");
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (real && text_starts_with(path_name(real), start) &&
        strchr(path_name(real) + strlen(start), '.'))
        inventory->facts[FACT_DRIVER] = xstrdup(path_name(real) + strlen(start));
}

/* nvidia-smi can take seconds, and GPUs change only with a restart. */
static void take_architectures(struct inventory *inventory)
{
    AUTO(string_list) words = {0};

    char *program = program_find(inventory, "nvidia-smi");
    if (!program)
        return;
    string_list_adopt(&words, program);
    text_split("--query-gpu=compute_cap --format=csv,noheader", " ", &words);
    AUTO_FREE char *boot = file_start("/proc/sys/kernel/random/boot_id", 64);
    AUTO_FREE char *answer = memo_ask(&inventory->memo, &words, &inventory->variables, boot);
    AUTO(string_list) lines = {0};
    AUTO(string_list) distinct = {0};
    text_split(answer ? answer : "", "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *dot = strchr(lines.items[i], '.');
        if (dot)
            memmove(dot, dot + 1, strlen(dot));
        if (dot && !string_list_contains(&distinct, lines.items[i]))
            string_list_add(&distinct, lines.items[i]);
    }
    inventory->facts[FACT_ARCHITECTURES] = string_list_join(&distinct, " ");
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

static void take_compilers(struct inventory *inventory)
{
    char *cuda = cuda_home_find(&inventory->variables);
    char *compiler = program_find(inventory, "cc");
    inventory->facts[FACT_CUDA_HOME] = cuda;
    inventory->facts[FACT_COMPILER] =
        identify(compiler ? compiler : program_find(inventory, "gcc"));
    inventory->facts[FACT_CUDA_COMPILER] = identify(cuda ? xformat("%s/bin/nvcc", cuda) : NULL);
}

int task_inventory(struct task_call *call, UNUSED struct error *error)
{
    static struct inventory inventory;
    inventory.prefix = call->site->prefix;
    AUTO(inventory_request) request = inventory_request_get(&call->arguments);
    inventory.variables = login_variables(&request.environment);
    AUTO_FREE char *memo_path = prefix_host_path(call->site, "answers");
    AUTO_FREE char *folder = path_parent(memo_path);
    if (!request.verify)
        memo_load(memo_path, &inventory.memo);
    search_path_split(variables_get(&inventory.variables, "LD_LIBRARY_PATH"), inventory.prefix,
                      &inventory.search.folders);
    take_glibc(&inventory);
    take_compilers(&inventory);
    take_mpi(&inventory, request.mpi_home);
    take_nccl(&inventory, request.nccl_home, request.with_gpus);
    if (request.with_gpus) {
        take_driver(&inventory);
        take_architectures(&inventory);
    }
    struct error ignored;
    if (!call->dry_run && inventory.memo.has_grown &&
        prefix_inspect(call->site, &ignored) == PREFIX_OURS &&
        folder_make(folder, 0700, &ignored) == 0)
        memo_store(memo_path, &inventory.memo);
    for (size_t i = 0; i < FACT_COUNT; i++)
        wire_put_text(&call->output, inventory.facts[i] ? inventory.facts[i] : "");
    put_ranks_nccl(call, &inventory, &request.ranks, request.is_deployed);
    put_toolkit(call, inventory.facts[FACT_CUDA_HOME]);
    put_programs(call);
    return 0;
}
