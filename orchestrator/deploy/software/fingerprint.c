/* What a launch depends on, beyond the files of our own whose changes a host reports. */
#include "common/text.h"
#include "private.h"

static bool is_searched(const char *path)
{
    return text_starts_with_folder(path, "bin") || text_starts_with_folder(path, "lib") ||
           text_starts_with_folder(path, "lib64");
}

/* Of an artifact that is neither the image nor a package, only the search paths reach a rank. */
static void put_artifact(const struct software *software, size_t index, struct buffer *out)
{
    const struct bundle *bundle = &software->artifacts[index];
    const struct manifest *manifest = &bundle->source.manifest;
    bool is_used_whole = software->operation->cluster->artifacts[index].stays_packed ||
                         bundle == chosen_bundle(software, PACKAGE_MPI) ||
                         bundle == chosen_bundle(software, PACKAGE_NCCL);
    for (size_t i = 0; i < manifest->count; i++)
        if (is_used_whole || is_searched(manifest->entries[i].path))
            manifest_encode(&(struct manifest){&manifest->entries[i], 1}, false, out);
}

struct digest_text software_launch_fingerprint(const struct software *software)
{
    const struct operation *operation = software->operation;
    AUTO(buffer) setting = {0};
    wire_put_list(&setting, &operation->cluster->mpi_args);
    FOR_EACH_USABLE (node, operation->fleet)
        buffer_printf(&setting, "%s %d %d %s\n", node->host->name, node->host->slots,
                      node->facts->usable_gpus,
                      node->plan->mpi.version ? node->plan->mpi.version : "");
    for (size_t i = 0; i < operation->cluster->artifact_count; i++)
        put_artifact(software, i, &setting);
    struct digest digest = sha256_of(setting.data, setting.size);
    return digest_to_text(&digest);
}
