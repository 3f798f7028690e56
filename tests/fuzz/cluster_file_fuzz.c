/* Any bytes give one line that names a place, or a cluster that keeps its header's promises. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "orchestrator/config/encoding.h"
#include "orchestrator/config/load.h"

#define PATH "fuzz.ini"
#include "fuzz.h"

static void require_safe(const char *name)
{
    require(*name && !strchr(".-", *name) && !strpbrk(name, " /;$`'\"\\") && strlen(name) < 256);
}

static void check_hosts(const struct cluster *cluster)
{
    struct string_list names = {0};
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        require_safe(host->name);
        require_safe(host->address);
        if (host->user)
            require_safe(host->user);
        require(!host->identity || host->identity[0] == '/');
        string_list_add(&names, host->name);
    }
    string_list_sort(&names);
    for (size_t i = 1; i < names.count; i++)
        require(strcmp(names.items[i - 1], names.items[i]) != 0);
    string_list_release(&names);
}

static void check_cluster(const struct cluster *cluster)
{
    require(cluster->host_count > 0 && cluster->run_count > 0);
    require_safe(cluster->name);
    require(cluster->prefix[0] == '/' || text_starts_with(cluster->prefix, "~/"));
    require(!strstr(cluster->prefix, "/../") && !text_ends_with(cluster->prefix, "/"));
    check_hosts(cluster);
    for (size_t i = 0; i < cluster->artifact_count; i++)
        require_safe(cluster->artifacts[i].name);
    for (size_t i = 0; i < cluster->run_count; i++) {
        require_safe(cluster->runs[i].name);
        size_t count;
        struct variable *variables =
            cluster_variables(cluster, &cluster->hosts[0], &cluster->runs[i], &count);
        for (size_t j = 0; j < count; j++)
            require(encoding_is_utf8(variables[j].value) && !strchr(variables[j].value, '\n'));
        free(variables);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct cluster *cluster = cluster_parse(PATH, (const char *)data, size, &error);
    if (cluster) {
        check_cluster(cluster);
    } else {
        require(text_starts_with(error.text, PATH ":"));
        require(strtol(error.text + strlen(PATH ":"), NULL, 10) > 0);
        require(encoding_is_utf8(error.text) && !strchr(error.text, '\n'));
    }
    cluster_destroy(cluster);
    return 0;
}
