/* The software that a host has of its own: what lies under the prefix counts only when named. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../facts/facts.h"
#include "../support/files.h"
#include "../support/prefix.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/manifest.h"
#include "common/nccl_install.h"
#include "common/open_mpi.h"
#include "common/text.h"

enum {
    MAX_LIBRARIES = 300
};

struct loader {
    struct library_search search;
    struct string_list seen;
    struct string_list lacking;
    struct string_list run_path; /* of all files so far, which errs on the side of finding */
};

static void load_needs(struct loader *loader, const char *path, const struct binary *binary);

static void load(struct loader *loader, const struct binary_need *need)
{
    AUTO_FREE char *path = strchr(need->library, '/')
                               ? xstrdup(need->library)
                               : library_find(&loader->search, &loader->run_path, need->library);
    AUTO(binary) library = {0};
    if (!path || !binary_read(path, &library))
        string_list_add(&loader->lacking, need->library);
    else
        load_needs(loader, path, &library);
    for (size_t i = need->versions.count; i-- > 0 && library.defined_versions.count;) {
        if (!string_list_contains(&library.defined_versions, need->versions.items[i])) {
            string_list_addf(&loader->lacking, "%s(%s)", need->library, need->versions.items[i]);
            break;
        }
    }
}

static void load_needs(struct loader *loader, const char *path, const struct binary *binary)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *origin = path_parent(real ? real : path);
    run_path_expand(binary, origin, &loader->run_path);
    /* A file's own needs are claimed first, since it may ask for newer versions than theirs do. */
    AUTO_FREE bool *is_new = xcalloc(binary->need_count + 1, sizeof(*is_new));
    for (size_t i = 0; i < binary->need_count && loader->seen.count < MAX_LIBRARIES; i++) {
        is_new[i] = !string_list_contains(&loader->seen, binary->needs[i].library);
        if (is_new[i])
            string_list_add(&loader->seen, binary->needs[i].library);
    }
    for (size_t i = 0; i < binary->need_count; i++)
        if (is_new[i])
            load(loader, &binary->needs[i]);
}

/* Writes "program/INDEX/{state,lacks,mpi}", looking for libraries as the writer's variables say. */
static void put_program(struct fact_writer *writer, unsigned index, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    fact_put(writer,
             !exists                  ? PROGRAM_ABSENT
             : access(path, X_OK) < 0 ? PROGRAM_NOT_EXECUTABLE
                                      : PROGRAM_PRESENT,
             "program/%u/state", index);
    AUTO(binary) binary = {0};
    if (!binary_is_native(path) || !binary_read(path, &binary))
        return;
    struct loader loader = {0};
    search_path_split(variables_get(writer->variables, "LD_LIBRARY_PATH"), NULL,
                      &loader.search.folders);
    load_needs(&loader, path, &binary);
    AUTO_FREE char *lacking = string_list_join(&loader.lacking, ", ");
    fact_put(writer, lacking, "program/%u/lacks", index);
    fact_put(writer, mpi_use_of(path), "program/%u/mpi", index);
    library_search_release(&loader.search);
    string_list_release(&loader.seen);
    string_list_release(&loader.lacking);
    string_list_release(&loader.run_path);
}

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

/* By its banner: a release that adds no function, such as 2.31, defines no symbol version. */
static void take_glibc(struct inventory *inventory)
{
    AUTO_FREE char *path = library_find(&inventory->search, NULL, "libc.so.6");
    AUTO(binary) glibc = {0};
    if (!path || !binary_read(path, &glibc))
        return;
    AUTO_FREE char *minor = binary_text_after(path, "release version 2.");
    inventory->facts[FACT_GLIBC_MINOR] =
        xformat("%lu", minor ? strtoul(minor, NULL, 10) : glibc_minor_in(&glibc.defined_versions));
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

static enum library_presence presence_of(const char *path, const struct string_list *versions)
{
    AUTO(binary) library = {0};
    if (!path || (versions->count && !binary_read(path, &library)))
        return LIBRARY_ABSENT;
    enum library_presence presence =
        versions_suffice(&library.defined_versions, versions) ? LIBRARY_PRESENT : LIBRARY_OUTDATED;
    return presence;
}

int task_find_libraries(struct task_call *call, UNUSED struct error *error)
{
    AUTO(environment) environment = message_get_environment(&call->arguments);
    AUTO(string_list) variables = login_variables(&environment);
    AUTO(library_search) search = {0};
    search_path_split(variables_get(&variables, "LD_LIBRARY_PATH"), call->site->prefix,
                      &search.folders);
    while (wire_more(&call->arguments)) {
        AUTO(library_request) library = library_request_get(&call->arguments);
        AUTO_FREE char *path = library_find(&search, &library.folders, library.name);
        wire_put_u8(&call->output, (uint8_t)presence_of(path, &library.versions));
    }
    return 0;
}
