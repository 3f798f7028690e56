#include "store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "common/wire.h"
#include "hardware/rdma.h"
#include "model/json.h"
#include "recorded_cluster.h"
#include "store/json_file.h"

#define MARK "recorded_by"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_RECORDING_MIB = 512,
    MAX_DEPTH = 12,
    MAX_NAME = 300,
};

static bool is_recording(const char *path)
{
    char start[256] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    read_full(fd, start, sizeof(start) - 1);
    close(fd);
    return strstr(start, "\"" MARK "\"");
}

int recording_check_path(const char *path, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (strcmp(path, "-") == 0 || text_ends_with(path, "/") || (exists && !S_ISREG(status.st_mode)))
        return error_set(error, "--record needs the name of a plain file, and \"%s\" is none",
                         path);
    if (exists && status.st_size && !is_recording(path))
        return error_set(error,
                         "%s is no earlier recording, and would be lost; put the name of a "
                         "new file after --record",
                         path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = xformat("%s/.", parent);
    return access(folder, W_OK) < 0 ? error_errno(error, "cannot write %s", path) : 0;
}

/* No rule reads serial numbers, and a replay makes its own choices. */
static json_t *facts_as_recorded(const struct facts *facts)
{
    json_t *object = json_from_facts(facts);
    json_t *details = json_deep_copy(facts->details);
    json_object_del(details, "chosen");
    json_object_del(details, "env_inherited");
    json_object_del(details, "identity");
    json_t *gpus = json_object_get(details, "gpu");
    for (void *at = json_object_iter(gpus); at; at = json_object_iter_next(gpus, at))
        json_object_del(json_object_iter_value(at), "serial");
    json_object_set_new(object, "details", details);
    return object;
}

static json_t *host_as_recorded(const struct checked_host *host)
{
    const struct facts *facts = host->facts;
    return json_pack("{s:s, s:o*, s:o*, s:o*, s:b, s:o}", "name", host->name, "interface",
                     json_from_text(host->interface), "nccl_interfaces",
                     json_from_text(fact_text(facts, FACT_CHOSEN_INTERFACES)), "login_address",
                     json_from_text(facts->ssh_address), "has_gpu", facts->has_gpu, "facts",
                     facts_as_recorded(facts));
}

static json_t *hosts_as_recorded(const struct cluster *cluster, const struct checked_host *hosts,
                                 size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0, next = 0; i < cluster->host_count; i++) {
        if (next < count && hosts[next].host == &cluster->hosts[i])
            json_array_append_new(array, host_as_recorded(&hosts[next++]));
        else if (cluster->hosts[i].selected)
            json_array_append_new(array, json_pack("{s:s}", "name", cluster->hosts[i].name));
    }
    return json_without_secrets(array);
}

int recording_save(const char *path, const struct cluster *cluster,
                   const struct checked_host *hosts, size_t count, struct error *error)
{
    AUTO_FREE char *file = cluster_as_recorded(cluster);
    AUTO(string_list) lines = {0};
    AUTO(string_list) mpi_args = secret_mask_words(&cluster->mpi_args, secret_withhold_value);
    text_split(file, "\n", &lines);
    json_auto_t *object = json_pack(
        "{s:i, s:s, s:o, s:b, s:o, s:o, s:o}", "format", JSON_FORMAT, MARK, PROJECT_VERSION, "time",
        json_time_now(), "lab", cluster->is_lab, "cluster", json_from_list(&lines), "mpi_args",
        json_from_list(&mpi_args), "hosts", hosts_as_recorded(cluster, hosts, count));
    AUTO_FREE char *target = realpath(path, NULL); /* a link stays a link */
    return json_store(target ? target : path, object, error);
}

static void put_pair(struct buffer *report, const char *key, const char *value)
{
    wire_put_text(report, key);
    wire_put_text(report, value);
}

static void put_details(struct buffer *report, const char *path, json_t *tree, int depth)
{
    if (json_is_string(tree) && depth > 1)
        put_pair(report, path, json_string_value(tree));
    for (void *at = json_object_iter(tree); at && depth < MAX_DEPTH;
         at = json_object_iter_next(tree, at)) {
        AUTO_FREE char *below =
            xformat("%s%s%.255s", path, depth ? "/" : "", json_object_iter_key(at));
        put_details(report, below, json_object_iter_value(at), depth + 1);
    }
}

/* By way of an agent's report, so that a stranger's file is held to the same limits as a host. */
static void read_facts(json_t *host, struct facts *facts)
{
    json_t *recorded = json_object_get(host, "facts");
    json_t *addresses = json_object_get(recorded, "addresses");
    AUTO(buffer) report = {0};
    AUTO_FREE char *connection = xformat("- - %s 22", member_text(host, "login_address"));
    AUTO_FREE char *gpus = xformat("%.0f", member_figure(recorded, "gpus"));
    put_pair(&report, "hostname", member_text(recorded, "hostname"));
    put_pair(&report, "SSH_CONNECTION", connection);
    put_pair(&report, "gpus_on_bus", gpus);
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const json_t *address = json_array_get(addresses, i);
        AUTO_FREE char *line =
            xformat("%s %s/%.0f", member_text(address, "interface"),
                    member_text(address, "address"), member_figure(address, "prefix_length"));
        put_pair(&report, "address", line);
    }
    put_details(&report, "", json_object_get(recorded, "details"), 0);
    facts_parse(&report, facts);
    facts->has_gpu |= json_is_true(json_object_get(host, "has_gpu"));
}

static char *optional_name(const json_t *object, const char *key)
{
    const char *text = member_text(object, key);
    return *text ? untrusted_to_line(text, MAX_NAME) : NULL;
}

static struct recorded_host read_host(json_t *object)
{
    struct recorded_host host = {.name = untrusted_to_line(member_text(object, "name"), MAX_NAME)};
    if (!json_is_object(json_object_get(json_object_get(object, "facts"), "details")))
        return host;
    read_facts(object, &host.facts);
    host.plan.interface = optional_name(object, "interface");
    host.plan.nccl_interface = optional_name(object, "nccl_interfaces");
    plan_set(&host.plan.mpi.mpirun, fact_text(&host.facts, "mpi/path"));
    plan_set(&host.plan.mpi.version, fact_text(&host.facts, "mpi/version"));
    return host;
}

static json_t *read_object(const char *path, struct error *error)
{
    AUTO(buffer) text = {0};
    if (file_read(path, (size_t)MAX_RECORDING_MIB << 20, &text, error) < 0) {
        if (errno == EFBIG)
            error_format(error, "%s is over %d MiB; record fewer hosts, with --limit", path,
                         MAX_RECORDING_MIB);
        return NULL;
    }
    if (text_starts_with(buffer_text(&text), BYTE_ORDER_MARK))
        buffer_consume(&text, strlen(BYTE_ORDER_MARK));
    json_error_t syntax;
    json_auto_t *object = json_loadb(buffer_text(&text), text.size, 0, &syntax);
    if (!object && strstr(buffer_text(&text), MARK))
        error_format(error, "%s is damaged or cut short at line %d; record it again", path,
                     syntax.line);
    else if (!*member_text(object, MARK) || !json_array_size(json_object_get(object, "hosts")))
        error_format(error, "%s is no recording; `info --record FILE` makes one", path);
    else if (member_figure(object, "format") != JSON_FORMAT)
        error_format(error, "%s has a format that needs a newer nccl-orchestrate", path);
    else
        return TAKE(object);
    return NULL;
}

/* A hostfile would have us read whatever file a stranger names. */
static struct cluster *read_cluster(const char *path, const json_t *object, struct error *error)
{
    AUTO(string_list) lines = member_list(object, "cluster");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (strpbrk(line, "\r\n") || (strchr(line, '@') && !text_starts_with(line, "NCCL_") &&
                                      !text_starts_with(line, "OMPI_MCA_"))) {
            error_format(error, "%s is damaged: line %zu of its cluster is none of ours", path,
                         i + 1);
            return NULL;
        }
    }
    AUTO_FREE char *text = string_list_join(&lines, "\n");
    struct cluster *cluster = cluster_parse("recording", text, strlen(text), error);
    if (!cluster) {
        error_format(error, "%s is damaged: %s", path, error->text);
        return NULL;
    }
    AUTO(string_list) mpi_args = member_list(object, "mpi_args");
    string_list_extend(&cluster->mpi_args, &mpi_args);
    cluster->is_lab = json_is_true(json_object_get(object, "lab"));
    return cluster;
}

int recording_load(const char *path, struct recording *recording, struct error *error)
{
    *recording = (struct recording){0};
    json_auto_t *object = read_object(path, error);
    if (!object || !(recording->cluster = read_cluster(path, object, error)))
        return -1;
    json_t *hosts = json_object_get(object, "hosts");
    if (json_array_size(hosts) > recording->cluster->host_count)
        return error_set(error, "%s is damaged: it has more hosts than its cluster", path);
    for (size_t i = 0; i < json_array_size(hosts); i++)
        *APPEND(recording->hosts, recording->host_count) = read_host(json_array_get(hosts, i));
    return 0;
}

void recording_release(struct recording *recording)
{
    for (size_t i = 0; i < recording->host_count; i++) {
        free(recording->hosts[i].name);
        facts_release(&recording->hosts[i].facts);
        host_plan_release(&recording->hosts[i].plan);
    }
    free(recording->hosts);
    cluster_destroy(recording->cluster);
}
