/* What the plan needs to know of a tree that the controller can send. */
#include <string.h>

#include "common/files.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "common/text.h"
#include "private.h"

void bundle_release(struct bundle *bundle)
{
    source_release(&bundle->source);
    source_release(&bundle->input);
    if (bundle->contents)
        contents_release(bundle->contents);
    string_list_release(&bundle->run_programs);
    free(bundle->libraries);
    free(bundle->fix);
    *bundle = (struct bundle){0};
}

static bool is_usable_library(const struct bundle *bundle, const char *path)
{
    const struct source *source = &bundle->source;
    AUTO_FREE char *location = xformat("%s/%s", source->folder, path);
    return !strchr(path, ':') && source_has_file(source, path) &&
           binary_is_for(location, bundle->processor);
}

/* Of several, the least deep. */
static void read_nccl(const struct bundle *bundle)
{
    const struct source *source = &bundle->source;
    struct contents *contents = bundle->contents;
    const char *best = NULL;
    for (size_t i = 0; i < source->manifest.count; i++) {
        const char *path = source->manifest.entries[i].path;
        if (strcmp(path_name(path), NCCL_LIBRARY) != 0 ||
            text_starts_with_folder(path, CONDA_EXPORTS))
            continue;
        if (!is_usable_library(bundle, path))
            contents->has_unusable_nccl = true;
        else if (!best || strlen(path) < strlen(best))
            best = path;
    }
    if (!best)
        return;
    AUTO(nccl_install) nccl = {0};
    nccl_describe(xformat("%s/%s", source->folder, best), &nccl);
    bool is_exported = contents->is_conda && strcmp(best, "lib/" NCCL_LIBRARY) == 0;
    contents->nccl_folder = is_exported ? xstrdup(CONDA_EXPORTS) : path_parent(best);
    contents->nccl_version = xstrdup(nccl.version);
    contents->nccl_gpu_code = binary_gpu_code(nccl.library);
    contents->nccl_variables = binary_names_starting(nccl.library, "NCCL_");
}

void bundle_read_contents(struct bundle *bundle)
{
    static const char *const plugins[] = {"lib/libnccl-net.so", "lib64/libnccl-net.so"};
    const struct source *source = &bundle->source;
    struct contents *contents = bundle->contents;
    contents_release(contents);
    if (!source->folder)
        return;
    contents->exists = true;
    contents->is_conda = is_conda_environment(source);
    contents->has_mpirun = source_has_file(source, "bin/mpirun");
    contents->mpi_major = source_has_file(source, "bin/orted")   ? 4
                          : source_has_file(source, "bin/prted") ? 5
                                                                 : 0;
    contents->mpi_layout = contents->has_mpirun ? mpi_layout(source->folder) : 0;
    read_nccl(bundle);
    for (size_t i = 0; i < COUNT_OF(plugins) && !contents->plugin; i++)
        if (source_has_file(source, plugins[i]))
            contents->plugin = plugins[i];
    for (size_t i = 0; i < source->manifest.count; i++) {
        const char *path = source->manifest.entries[i].path;
        if ((text_starts_with(path, "lib/") || text_starts_with(path, "lib64/")) &&
            strchr(path, '/') == strrchr(path, '/') && source_has_file(source, path))
            string_list_add(&contents->libraries, path_name(path));
    }
}
