/* Bytes become text (encoding.c), then sections of known keys (document.c), then a cluster. */
#include "config/cluster.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/template.h"
#include "common/text.h"
#include "directory.h"
#include "encoding.h"
#include "host_settings.h"
#include "load.h"
#include "message.h"
#include "paths.h"
#include "values.h"

enum {
    MAX_FILE_MIB = 16,
    DEFAULT_SSH_TIMEOUT_SECONDS = 10,
};

const char *const peer_keys_names[] = {
    [PEER_KEYS_FIRST] = "first", [PEER_KEYS_ALL] = "all", [PEER_KEYS_NONE] = "none", NULL};
const char *const transport_names[] = {"ssh", "slurm", NULL};
const char *const install_keys_names[] = {"auto", "yes", "no", NULL};

static bool names_a_file(const char *image)
{
    static const char *const endings[] = {".tar",    ".tgz",     ".tar.gz",
                                          ".tar.xz", ".tar.bz2", ".tar.zst"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(image, endings[i]))
            return true;
    return *image == '/' || *image == '.' || path_after_home(image);
}

/* It starts with no dash, so that an engine cannot take it for an option. */
static bool is_image_name(const char *image)
{
    for (const char *next = image; *next; next++)
        if (!isalnum((unsigned char)*next) && (next == image || !strchr("._-/:@", *next)))
            return false;
    return true;
}

static int add_archive(struct cluster *cluster, const struct setting *image, struct error *error)
{
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (strcasecmp(cluster->artifacts[i].name, IMAGE_ARTIFACT) == 0)
            return error_at(error, image->line,
                            "the image is sent as the artifact " IMAGE_ARTIFACT
                            "; give your artifact of that name another");
    char *path = path_on_controller(image, cluster->absolute_path, error);
    if (!path)
        return -1;
    *APPEND(cluster->artifacts, cluster->artifact_count) = (struct artifact){
        .name = xstrdup(IMAGE_ARTIFACT), .source = path, .line = image->line, .stays_packed = true};
    cluster->container.image = xstrdup(path_name(path));
    cluster->container.is_archive = true;
    return 0;
}

static int load_container(struct cluster *cluster, const struct document *document,
                          struct error *error)
{
    static const char *const engines[] = {"docker", "podman", NULL};
    const struct section *section = &document->sections[SECTION_CONTAINER];
    const struct setting *image = section_find(section, "image");
    int engine = -1;
    if (!section->line)
        return 0;
    if (!image)
        return error_at(
            error, section->line,
            "[container] has no image; add \"image = NAME\", or the path of an archive");
    if (read_choice(section, "engine", engines, &engine, error) < 0 ||
        read_words(section, "args", &cluster->container.args, error) < 0)
        return -1;
    cluster->container.engine = engine < 0 ? NULL : engines[engine];
    if (names_a_file(image->value))
        return add_archive(cluster, image, error);
    if (!is_image_name(image->value))
        return error_at(
            error, image->line,
            "image cannot be %s; write a name such as pytorch:24.05, or the path of an archive",
            QUOTED(image->value));
    cluster->container.image = xstrdup(image->value);
    return 0;
}

bool cluster_uses_slurm(const struct cluster *cluster)
{
    return cluster->is_allocation || cluster->transport == TRANSPORT_SLURM;
}

static int read_cluster_section(struct cluster *cluster, const struct section *section,
                                struct error *error)
{
    int transport = TRANSPORT_SSH;
    if (read_name(section, "name", NAME_CLUSTER, &cluster->name, error) < 0 ||
        read_name(section, "owner", NAME_USER, &cluster->owner, error) < 0 ||
        read_flag(section, "profile", &cluster->profile, error) < 0 ||
        read_choice(section, "transport", transport_names, &transport, error) < 0)
        return -1;
    cluster->transport = (enum transport_kind)transport;
    if (!cluster->name)
        cluster->name = name_from_path(cluster->path);
    const struct setting *prefix = section_find(section, "prefix");
    cluster->prefix =
        prefix ? path_on_host(prefix, error) : xformat("~/nccl-orchestrate/%s", cluster->name);
    return cluster->prefix ? 0 : -1;
}

static int read_ssh_section(struct cluster *cluster, const struct section *section,
                            struct error *error)
{
    static const char *const host_key_rules[] = {"accept-new", "strict", NULL};
    int strict = 0;
    int install_keys = INSTALL_KEYS_AUTO;
    if (read_choice(section, "install_keys", install_keys_names, &install_keys, error) < 0)
        return -1;
    int peer_keys = !cluster_has_logins(cluster) || install_keys == INSTALL_KEYS_NO
                        ? PEER_KEYS_NONE
                        : PEER_KEYS_FIRST;
    cluster->timeout_seconds = DEFAULT_SSH_TIMEOUT_SECONDS;
    if (read_choice(section, "host_keys", host_key_rules, &strict, error) < 0 ||
        read_choice(section, "peer_keys", peer_keys_names, &peer_keys, error) < 0 ||
        read_seconds(section, "timeout", &cluster->timeout_seconds, error) < 0)
        return -1;
    cluster->strict_host_keys = strict;
    cluster->peer_keys = (enum peer_keys)peer_keys;
    cluster->names_timeout = section_find(section, "timeout");
    cluster->names_peer_keys = section_find(section, "peer_keys");
    cluster->install_keys = (enum install_keys)install_keys;
    if (cluster->is_lab)
        note_idle_key(cluster, section, "host_keys", "with [lab], which knows its hosts' keys");

    const struct setting *password = section_find(section, "password_env");
    if (!password)
        return 0;
    /* The value is not quoted: it may be the password. */
    if (password->value[variable_name_length(password->value)])
        return error_at(error, password->line,
                        "password_env takes the name of a variable, such as CLUSTER_PASSWORD, "
                        "without \"$\"; the password itself stays out of this file");
    cluster->password_env = xstrdup(password->value);
    return 0;
}

static int read_document(struct cluster *cluster, const struct document *document,
                         struct error *error)
{
    cluster->is_lab = document->sections[SECTION_LAB].line != 0;
    if (read_cluster_section(cluster, &document->sections[SECTION_CLUSTER], error) < 0 ||
        read_ssh_section(cluster, &document->sections[SECTION_SSH], error) < 0 ||
        read_words(&document->sections[SECTION_MPI], "args", &cluster->mpi_args, error) < 0 ||
        load_hosts(cluster, document, error) < 0 || load_artifacts(cluster, document, error) < 0 ||
        load_container(cluster, document, error) < 0 || load_runs(cluster, document, error) < 0)
        return -1;
    return load_environment(cluster, document, error);
}

/* A pipe, such as <(generate), has no real path. It counts as a file in the working folder. */
static char *resolve_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    AUTO_FREE char *folder = getcwd(NULL, 0);
    return xformat("%s/%s", folder ? folder : "", path_name(path));
}

struct cluster *cluster_parse(const char *path, const char *data, size_t size, struct error *error)
{
    struct cluster *cluster = xcalloc(1, sizeof(*cluster));
    cluster->path = xstrdup(path);
    cluster->absolute_path = resolve_path(path);
    AUTO(document) document = {0};
    AUTO_FREE char *text = encoding_decode(data, size, error);
    if (!text || document_parse(text, &document, error) < 0 ||
        read_document(cluster, &document, error) < 0) {
        error_format(error, "%s:%s", path, error->text);
        cluster_destroy(cluster);
        cluster = NULL;
    }
    return cluster;
}

struct cluster *cluster_load(const char *path, struct error *error)
{
    AUTO(buffer) contents = {0};
    struct cluster *cluster = NULL;
    if (file_read(path, (size_t)MAX_FILE_MIB << 20, &contents, error) == 0)
        cluster = cluster_parse(path, buffer_text(&contents), contents.size, error);
    else if (errno == EISDIR)
        error_format(error, "%s: this is a directory; name the cluster file itself", path);
    else if (errno == EFBIG)
        error_format(error, "%s: too large for a cluster file; the limit is %d MiB", path,
                     MAX_FILE_MIB);
    else
        error_format_errno(error, "%s: cannot read the cluster file", path);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    release_environment(cluster);
    release_runs(cluster);
    free(cluster->container.image);
    string_list_release(&cluster->container.args);
    release_artifacts(cluster);
    directory_destroy(cluster->directory);
    for (size_t i = 0; i < cluster->host_count; i++)
        host_release(&cluster->hosts[i]);
    free(cluster->hosts);
    string_list_release(&cluster->mpi_args);
    string_list_release(&cluster->idle_keys);
    free(cluster->password_env);
    free(cluster->prefix);
    free(cluster->owner);
    free(cluster->name);
    free(cluster->absolute_path);
    free(cluster->path);
    free(cluster);
}
