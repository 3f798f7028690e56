#include "report/starter.h"

#include <string.h>

#include "common/hostlist.h"
#include "hardware/rdma.h"
#include "model/host_groups.h"
#include "report/overview.h"

enum {
    MAX_VARIANTS = 4
};

static void put_key(struct buffer *file, bool is_set, const char *key, const char *value,
                    const char *comment)
{
    AUTO_FREE char *line = xformat("%s%s = %s", is_set ? "" : "; ", key, value);
    buffer_printf(file, "%-33s ; %s\n", line, comment);
}

char *starter_hosts(const struct string_list *entries)
{
    const char *first = entries->items[0];
    const char *at = *first == '@' ? NULL : strrchr(first, '@');
    size_t shared = at ? (size_t)(at + 1 - first) : 0;
    for (size_t i = 1; i < entries->count && shared; i++)
        if (strncmp(entries->items[i], first, shared) != 0 ||
            strchr(entries->items[i] + shared, '@'))
            shared = 0;
    AUTO(string_list) rest = {0};
    for (size_t i = 0; i < entries->count; i++)
        string_list_add(&rest, entries->items[i] + shared);
    AUTO_FREE char *hosts = hostlist_fold_in_order(&rest);
    AUTO_FREE char *user = shared ? xstrndup(first, shared - 1) : xstrdup("ubuntu");
    struct buffer file = {0};
    buffer_append_text(&file, "[cluster]\n");
    put_key(&file, true, "hosts", hosts, "in rank order; mpirun starts on the first");
    put_key(&file, shared, "user", user, "without it, ssh's own rule");
    return buffer_take(&file);
}

static void put_variants(struct buffer *file, const struct starter *starter, const char *label,
                         char *(*describe)(const struct facts *))
{
    AUTO(host_groups) variants = {0};
    for (size_t i = 0; i < starter->host_count; i++) {
        char *text = describe(starter->hosts[i].facts);
        host_groups_adopt(&variants, text ? text : xstrdup("none"), starter->hosts[i].name);
    }
    for (size_t i = 0; i < variants.count && i < MAX_VARIANTS; i++) {
        AUTO_FREE char *hosts = hostlist_fold(&variants.groups[i].hosts);
        buffer_printf(file, ";   %-6s%s%s%s\n", i ? "" : label, variants.groups[i].value,
                      variants.count > 1 ? " on " : "", variants.count > 1 ? hosts : "");
    }
    if (variants.count > MAX_VARIANTS)
        buffer_printf(file, ";         and %zu more, which `info` shows\n",
                      variants.count - MAX_VARIANTS);
}

static void put_heading(struct buffer *file, const struct starter *starter)
{
    buffer_printf(
        file,
        "; Save this as NAME.ini, then: nccl-orchestrate NAME.ini deploy%s\n"
        "; Only `hosts` is required. What is left out is discovered.\n;\n; The hosts have:\n",
        starter->used_password ? " --ask-pass" : "");
    put_variants(file, starter, "GPUs", overview_gpus);
    put_variants(file, starter, "RDMA", rdma_summary);
    AUTO_FREE char *silent = hostlist_fold(starter->silent);
    if (starter->silent->count)
        buffer_printf(file, "; Could not look at %s: fix that, or take it out of `hosts`.\n",
                      silent);
    buffer_append_char(file, '\n');
}

/* A host chooses its interfaces' names, and so what would land in the file. */
static bool is_plain(const char *name)
{
    return *name != '-' &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")];
}

static void put_found(struct buffer *file, const struct starter *starter)
{
    AUTO(host_groups) gpus = {0};
    AUTO(host_groups) interfaces = {0};
    for (size_t i = 0; i < starter->host_count; i++) {
        const char *name = starter->hosts[i].interface;
        host_groups_adopt(&gpus, xformat("%d", starter->hosts[i].facts->usable_gpus), "");
        host_groups_add(&interfaces, name && is_plain(name) ? name : "", "");
    }
    bool has_all = !starter->silent->count;
    int usual_gpus = (int)host_groups_usual_number(&gpus);
    AUTO_FREE char *slots = xformat("%d", usual_gpus ? usual_gpus : 1);
    bool is_named = *host_groups_usual(&interfaces);
    put_key(file, has_all && usual_gpus && gpus.count == 1, "slots", slots,
            "ranks on each host; without it, its GPUs, or else 1");
    put_key(file, has_all && is_named && interfaces.count == 1 && starter->network_works,
            "interface", is_named ? host_groups_usual(&interfaces) : "eth0",
            interfaces.count > 1 ? "its name differs between hosts, so it is found each time"
                                 : "a name or a subnet; without it, found by connecting");
}

static void put_environment(struct buffer *file, const struct starter *starter)
{
    buffer_append_text(file, "\n[env]\n");
    put_key(file, false, "NCCL_DEBUG", "INFO", "any variable here reaches every rank");
    const char *hcas = fact_text(starter->hosts->facts, FACT_CHOSEN_HCAS);
    if (hcas)
        buffer_printf(file,
                      "; Each host's HCAs are chosen again each time. To pin them (a leading = "
                      "makes names exact):\n; NCCL_IB_HCA = %s\n",
                      hcas);
}

static void put_runs(struct buffer *file, const struct starter *starter)
{
    size_t with_gpus = 0;
    for (size_t i = 0; i < starter->host_count; i++)
        with_gpus += starter->hosts[i].facts->has_gpu;
    buffer_append_text(file, "\n[run quick]\n");
    put_key(file, true, "collective", "all_reduce", "or all_gather, reduce_scatter, alltoall, ...");
    if (with_gpus < starter->host_count)
        put_key(file, with_gpus, "backend", "host",
                with_gpus ? "CPU memory over MPI, since some hosts have no GPU"
                          : "CPU memory over MPI; the default without GPUs");
    put_key(file, false, "min_bytes", with_gpus ? "256M" : "1M",
            "without these two, a short sweep");
    put_key(file, false, "max_bytes", with_gpus ? "8G" : "256M",
            "large sizes show the links' rate");
    put_key(file, false, "min_busbw", with_gpus ? "150" : "1",
            "GB/s at the peak, or the run fails");
}

char *starter_file(const struct starter *starter)
{
    struct buffer file = {0};
    AUTO_FREE char *hosts = starter_hosts(starter->entries);
    put_heading(&file, starter);
    buffer_append_text(&file, hosts);
    if (starter->name)
        put_key(&file, true, "name", starter->name,
                "of its folder on the hosts, and of its keys and results here");
    put_key(&file, false, "owner", "my-team", "lets colleagues and CI with this line share it");
    put_found(&file, starter);
    buffer_append_text(&file, "\n[ssh]\n");
    put_key(&file, starter->used_password, "password_env", "CLUSTER_PASSWORD",
            "the variable with the first login's password; or use --ask-pass");
    put_key(&file, false, "identity", "~/.ssh/id_ed25519",
            "without it, the agent and ssh's default files");
    put_key(&file, false, "jump", "admin@bastion", "as for ssh -J");
    put_environment(&file, starter);
    put_runs(&file, starter);
    return buffer_take(&file);
}
