/* Finds the ranks that run under this login, whoever started them. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>
#include <unistd.h>

#include "../support/task.h"
#include "common/files.h"
#include "common/text.h"
#include "family.h"
#include "identity.h"

enum {
    MAX_PEERS = 64,
    MAX_COMMAND = 400,
};

struct search {
    struct processes all;
    struct rank_identity *identities; /* of each of them */
    struct socket_table sockets;
    char *network; /* that those are of */
};

/* The hosts of a lab share their processes, and differ in what NCCL takes for the host. */
static bool is_on_this_host(const struct string_list *variables)
{
    const char *own = getenv("NCCL_HOSTID");
    const char *its = variables_get(variables, "NCCL_HOSTID");
    return !own || !its || strcmp(own, its) == 0;
}

static void identify(struct search *search, const struct process *process)
{
    struct string_list variables = process_words(process->pid, "environ");
    if (is_on_this_host(&variables))
        search->identities[process - search->all.items] = identity_of(&variables);
}

/* With our own ranks named, nothing else is looked at. */
static void identify_own(struct search *search, struct known_rank own)
{
    AUTO_FREE char *pid = xformat("%u", own.pid);
    AUTO(family) family = family_of(pid, &search->all, &(struct socket_table){0});
    for (size_t i = 0; i < family.members.count; i++) {
        const struct process *member = processes_find(&search->all, family.members.items[i].pid);
        struct rank_identity *identity = &search->identities[member - search->all.items];
        identify(search, member);
        if (i == 0 && !identity->job)
            *identity = identity_of_own(own);
    }
}

static const struct rank_identity *parent_identity(const struct search *search, size_t index)
{
    const struct process *parent = processes_find(&search->all, search->all.items[index].parent);
    const struct rank_identity *identity =
        parent ? &search->identities[parent - search->all.items] : NULL;
    return identity && identity->job ? identity : NULL;
}

static void update_sockets(struct search *search, const char *pid)
{
    AUTO_FREE char *path = xformat("/proc/%s/ns/net", pid);
    AUTO_FREE char *network = link_read(path);
    if (network && search->network && strcmp(network, search->network) == 0)
        return;
    socket_table_release(&search->sockets);
    free(search->network);
    search->sockets = socket_table_read(pid);
    search->network = TAKE(network);
}

static void put_rank(struct search *search, size_t index, const char *outer_job, struct buffer *out)
{
    const struct process *first = &search->all.items[index];
    update_sockets(search, first->pid);
    AUTO(family) family = family_of(first->pid, &search->all, &search->sockets);
    AUTO(string_list) words = process_words(family.main->pid, "cmdline");
    AUTO_FREE char *line = string_list_join(&words, " ");
    AUTO_FREE char *command = xstrndup(line, strnlen(line, MAX_COMMAND));
    AUTO(rank_process) found = {(uint32_t)strtoul(first->pid, NULL, 10), first->age_seconds,
                                .is_orphaned_fork = first->is_fork, .command = command,
                                .outer_job = outer_job};
    for (size_t i = 0; i < family.socket_count; i++) {
        const struct tcp_socket *socket = family.sockets[i];
        found.connections += socket->is_established;
        if (!socket->listens && found.peers.count < MAX_PEERS &&
            !string_list_contains(&found.peers, socket->peer.address))
            string_list_add(&found.peers, socket->peer.address);
    }
    rank_identity_put(out, &search->identities[index]);
    rank_process_put(out, &found);
}

static bool is_torchrun(const char *pid)
{
    AUTO(string_list) words = process_words(pid, "cmdline");
    return (words.count > 1 && strcmp(path_name(words.items[1]), "torchrun") == 0) ||
           (words.count > 2 && strcmp(words.items[2], "torch.distributed.run") == 0);
}

/* It waits for the other hosts after its own workers have ended well. */
static bool has_idle_launcher(const struct processes *all)
{
    for (size_t i = 0; i < all->count; i++) {
        bool is_idle = is_torchrun(all->items[i].pid);
        for (size_t child = 0; child < all->count && is_idle; child++)
            is_idle = strcmp(all->items[child].parent, all->items[i].pid) != 0;
        if (is_idle)
            return true;
    }
    return false;
}

static struct string_list own_addresses(void)
{
    struct string_list addresses = {0};
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *next = all; next; next = next->ifa_next) {
        const void *address = next->ifa_addr;
        int family = address ? next->ifa_addr->sa_family : AF_UNSPEC;
        char text[INET6_ADDRSTRLEN];
        if (family == AF_INET)
            address = &((const struct sockaddr_in *)address)->sin_addr;
        else if (family == AF_INET6)
            address = &((const struct sockaddr_in6 *)address)->sin6_addr;
        else
            continue;
        if (inet_ntop(family, address, text, sizeof(text)) && !text_starts_with(text, "127.") &&
            strcmp(text, "::1") != 0)
            string_list_add(&addresses, text);
    }
    return addresses;
}

/* A trainer that sets RANK itself passes it to wandb and the like. A shell has one thread. */
static bool is_helper(const struct process *process, const struct rank_identity *identity,
                      const struct rank_identity *parent)
{
    if (parent->rank != identity->rank || parent->size != identity->size)
        return false;
    AUTO(string_list) variables = process_words(process->pid, "environ");
    return !variables_get(&variables, "TORCHELASTIC_RUN_ID") &&
           process_figure(process->parent, "status", "Threads:") > 1;
}

int task_find_ranks(struct task_call *call, UNUSED struct error *error)
{
    struct search search = {.all = processes_list()};
    search.identities = xcalloc(search.all.count + 1, sizeof(*search.identities));
    bool finds_all = find_request_get(&call->arguments).finds_all;
    for (size_t i = 0; i < search.all.count && finds_all; i++)
        identify(&search, &search.all.items[i]);
    while (wire_more(&call->arguments))
        identify_own(&search, known_rank_get(&call->arguments));

    bool has_gpus = access("/dev/nvidiactl", F_OK) == 0 || access("/proc/driver/nvidia", F_OK) == 0;
    rank_host_put(&call->output,
                  &(struct rank_host){own_addresses(), has_gpus, has_idle_launcher(&search.all)});
    for (size_t i = 0; i < search.all.count; i++) {
        const struct rank_identity *identity = &search.identities[i];
        const struct rank_identity *parent = identity->job ? parent_identity(&search, i) : NULL;
        bool is_in_same_job = parent && strcmp(parent->job, identity->job) == 0;
        /* Lightning's rank 0 starts the host's other ranks. */
        bool is_part_of_parent = is_in_same_job
                                     ? parent->rank == identity->rank
                                     : parent && is_helper(&search.all.items[i], identity, parent);
        if (identity->job && !is_part_of_parent)
            put_rank(&search, i, parent && !is_in_same_job ? parent->job : "", &call->output);
    }
    return 0;
}
