/* The software through which NCCL reaches the RDMA devices. */
#include <glob.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/files.h"
#include "common/libraries.h"
#include "sheet.h"

/* rdma-core keeps libNAME-rdmavN.so in libibverbs/, and older releases beside the library. */
static void put_providers(struct fact_writer *writer, const char *library)
{
    AUTO_FREE char *folder = path_parent(library);
    AUTO_FREE char *pattern =
        xformat("{%s,/usr/lib64,/usr/lib/*-linux-gnu}{/libibverbs,}/lib*-rdmav*.so", folder);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = path_name(found.gl_pathv[i]) + strlen("lib");
        fact_put(writer, "1", "verbs/provider/%.*s", (int)(strstr(name, "-rdmav") - name), name);
    }
    globfree(&found);
}

/* The library is "" where the loader finds none. */
static void put_library(struct fact_writer *writer)
{
    static const char call[] = "ibv_reg_dmabuf_mr";
    AUTO(library_search) search = {0};
    AUTO(buffer) contents = {0};
    struct error ignored;
    search_path_split(variables_get(writer->variables, "LD_LIBRARY_PATH"), NULL, &search.folders);
    AUTO_FREE char *library = library_find(&search, NULL, "libibverbs.so.1");
    fact_put(writer, library ? library : "", "verbs/library");
    if (library)
        put_providers(writer, library);
    if (library && file_read(library, 16 << 20, &contents, &ignored) == 0)
        fact_put_number(writer,
                        memmem(buffer_text(&contents), contents.size, call, sizeof(call)) != NULL,
                        "verbs/dmabuf");
}

/* ofed_info is a script that holds its answer. Without it, the kernel's own drivers are in use. */
static void put_ofed(struct fact_writer *writer)
{
    static const char *const labels[] = {"MLNX_OFED_LINUX-", "OFED-internal-", "OFED-"};
    AUTO_FREE char *script = file_start("/usr/bin/ofed_info", 1 << 20);
    AUTO_FREE char *version = NULL;
    for (size_t i = 0; i < COUNT_OF(labels) && !version; i++) {
        const char *start = strstr(script, labels[i]);
        size_t size = start ? strspn(start + strlen(labels[i]), "0123456789.-") : 0;
        version = size ? xstrndup(start + strlen(labels[i]), size) : NULL;
    }
    /* A container sees the host's modules, and not its script. */
    if (!version && access("/sys/module/mlx_compat", F_OK) == 0)
        version = first_line("/sys/module/mlx5_core/version");
    if (!version || *version)
        fact_put(writer, version ? version : "inbox", "ofed/version");
}

static void put_peermem(struct fact_writer *writer)
{
    static const char *const folders[] = {"/sys/kernel/mm/memory_peers/nv_mem",
                                          "/sys/kernel/mm/memory_peers/nv_mem_nc",
                                          "/sys/module/nvidia_peermem"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = xformat("%s/version", folders[i]);
        fact_put_number(writer, access(path, F_OK) == 0, "peermem/%s", path_name(folders[i]));
    }
}

/* RDMA from a DMA-BUF came with Linux 5.12. Anyone may read the names of an older one's symbols. */
static void put_dmabuf_backport(struct fact_writer *writer)
{
    struct utsname system;
    if (uname(&system) < 0 || strverscmp(system.release, "5.12") >= 0)
        return;
    AUTO_FREE char *symbols = file_start("/proc/kallsyms", 64 << 20);
    if (*symbols)
        fact_put_number(writer, strstr(symbols, " ib_umem_dmabuf_get") != NULL,
                        "verbs/backported_dmabuf");
}

/* CAP_IPC_LOCK lifts the memlock limit. Root in a container usually lacks it. */
static void put_lock_capability(struct fact_writer *writer)
{
    static const char label[] = "\nCapEff:";
    AUTO_FREE char *status = file_start("/proc/self/status", 1 << 16);
    const char *line = strstr(status, label);
    if (line)
        fact_put_number(writer, strtoull(line + strlen(label), NULL, 16) >> CAP_IPC_LOCK & 1,
                        "verbs/may_lock");
}

void put_verbs(struct fact_writer *writer)
{
    put_library(writer);
    put_ofed(writer);
    put_peermem(writer);
    put_dmabuf_backport(writer);
    put_lock_capability(writer);
}
