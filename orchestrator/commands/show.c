#include "commands/commands.h"
#include "lab/lab.h"
#include "report/describe.h"
#include "transport/ssh.h"

int command_show(struct invocation *invocation, struct error *error)
{
    const struct cluster *cluster = invocation->cluster;
    struct ssh_describer *describer =
        ssh_describer_create(cluster->is_lab, cluster->timeout_seconds, error);
    if (!describer)
        return -1;
    show_cluster(cluster, invocation->extra);
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++) {
        if (!host->selected)
            continue;
        struct stream_target target = {.address = host->address,
                                       .user = host->user,
                                       .port = cluster->is_lab ? LAB_SSH_PORT : host->port,
                                       .jump = host->jump};
        AUTO_FREE char *user = NULL;
        int port;
        ssh_describe(describer, &target, &user, &port);
        json_array_append_new(invocation->hosts, show_host(cluster, host, user, port));
    }
    ssh_describer_destroy(describer);
    return 0;
}
