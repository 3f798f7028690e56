#include "host_parts.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../facts/facts.h"
#include "common/text.h"
#include "engine.h"

#define IMEX_CHANNELS "/dev/nvidia-caps-imex-channels/channel*"
#define DEFAULT_TOPOLOGY "/var/run/nvidia-topologyd/virtualTopology.xml"

/* A job's cgroup refuses the other GPUs' files with EPERM. An engine's containers are outside it.
 */
static size_t count_gpu_files(size_t *refused)
{
    glob_t found = {0};
    glob("/dev/nvidia[0-9]*", 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        *refused += access(found.gl_pathv[i], R_OK | W_OK) < 0 && errno == EPERM;
    globfree(&found);
    return count;
}

/* nvidia-smi lists the GPUs that the cgroup allows, in the order in which Slurm numbers them. */
static int list_uuids(struct string_list *uuids, struct error *error)
{
    AUTO_FREE char *listed =
        engine_run("nvidia-smi", "--query-gpu=uuid --format=csv,noheader", NULL, error);
    if (!listed)
        return error_set(error, "%s, so the job's GPUs cannot be told from other people's",
                         error->text);
    text_split(listed, "\n", uuids);
    return 0;
}

/* As for CUDA, the list ends at a word that names no GPU, such as Slurm's NoDevFiles. */
static void pick(const struct string_list *named, const struct string_list *allowed,
                 struct string_list *uuids)
{
    for (size_t i = 0; i < named->count; i++) {
        const char *word = named->items[i];
        uint64_t index;
        if (text_to_number(word, UINT32_MAX, &index) && index < allowed->count)
            string_list_add(uuids, allowed->items[index]);
        else if (text_starts_with(word, "GPU-") || text_starts_with(word, "MIG-"))
            string_list_add(uuids, word);
        else
            return;
    }
}

int gpu_share_find(bool is_slurm_step, struct gpu_share *share, struct error *error)
{
    /* Without cgroups, Slurm has only this to say which GPUs are a job's. */
    const char *granted = is_slurm_step ? getenv("CUDA_VISIBLE_DEVICES") : NULL;
    AUTO(string_list) named = {0};
    AUTO(string_list) allowed = {0};
    size_t refused = 0;
    size_t count = count_gpu_files(&refused);
    text_split(granted ? granted : "", ",", &named);
    bool names_all = !granted || (named.count >= count && !granted[strspn(granted, "0123456789,")]);
    *share = (struct gpu_share){.is_all = !refused && names_all};
    /* nvidia-smi fails where it sees no GPU. */
    if (share->is_all || refused == count)
        return 0;
    if (list_uuids(&allowed, error) < 0)
        return -1;
    if (granted)
        pick(&named, &allowed, &share->uuids);
    else
        share->uuids = TAKE(allowed);
    return 0;
}

/* Each channel keeps one user's memory from the others, and Docker would open any. */
void add_imex_channels(struct string_list *words)
{
    glob_t found = {0};
    glob(IMEX_CHANNELS, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (access(found.gl_pathv[i], R_OK | W_OK) == 0)
            string_list_addf(words, "--device=%s", found.gl_pathv[i]);
    globfree(&found);
}

/* In "-v FROM:PATH[:OPTIONS]" or "--mount ...,target=PATH[,...]". */
static bool mounts_at(const struct container_request *request, const char *path)
{
    for (size_t i = 0; i < request->options.count; i++) {
        AUTO(string_list) parts = {0};
        text_split(request->options.items[i], ":,", &parts);
        for (size_t j = 1; j < parts.count; j++) {
            const char *equals = strchr(parts.items[j], '=');
            if (strcmp(equals ? equals + 1 : parts.items[j], path) == 0)
                return true;
        }
    }
    return false;
}

struct mounting {
    struct string_list *words;
    const struct site *site;
    const struct container_request *request;
};

/*
 * Returns whether the container will have the file. The engines refuse two mounts in one place, so
 * the user's own comes first.
 */
static bool mount_file(const struct mounting *mounting, const char *path, const char *inside)
{
    struct stat status;
    if (*path != '/' || strchr(path, ':') || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        access(path, R_OK) < 0)
        return false;
    AUTO_FREE char *volume = xformat("--volume=%s:%s:ro", path, inside);
    if (!text_starts_with_folder(inside, mounting->site->prefix) &&
        !mounts_at(mounting->request, inside) && !string_list_contains(mounting->words, volume))
        string_list_add(mounting->words, volume);
    return true;
}

static void add_conf_files(const struct mounting *mounting, const struct string_list *variables,
                           bool runs_as_root)
{
    const char *named = variables_get(variables, "NCCL_CONF_FILE");
    AUTO_FREE char *own =
        named && *named ? xstrdup(named) : xformat("%s/.nccl.conf", mounting->site->home);
    mount_file(mounting, "/etc/nccl.conf", "/etc/nccl.conf");
    if (!mount_file(mounting, own, own))
        return;
    /* Most versions take the home from the image's passwd, where only root is sure to be. */
    if (getenv("NCCL_CONF_FILE") || !runs_as_root)
        string_list_addf(mounting->words, "--env=NCCL_CONF_FILE=%s", own);
    else if (!named)
        mount_file(mounting, own, "/root/.nccl.conf");
}

void add_nccl_files(struct string_list *words, const struct site *site,
                    const struct container_request *request, bool runs_as_root)
{
    static const char *const settings[] = {"NCCL_TOPO_FILE", "NCCL_GRAPH_FILE"};
    struct mounting mounting = {words, site, request};
    AUTO(string_list) variables = login_variables(&request->environment);
    add_conf_files(&mounting, &variables, runs_as_root);
    mount_file(&mounting, DEFAULT_TOPOLOGY, DEFAULT_TOPOLOGY);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        AUTO_FREE char *path = nccl_setting(&variables, site->home, settings[i]);
        if (path && mount_file(&mounting, path, path) && getenv(settings[i]))
            string_list_addf(words, "--env=%s", settings[i]);
    }
}
