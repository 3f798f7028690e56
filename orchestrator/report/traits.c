#include "report/traits.h"

#include <stdlib.h>
#include <string.h>

#include "model/facts.h"
#include "model/members.h"

/* Counts `text`, which it takes over. */
static void tally(json_t *counts, char *text)
{
    json_int_t count = json_integer_value(json_object_get(counts, text));
    json_object_set_new(counts, text, json_integer(count + 1));
    free(text);
}

/* "8 × a, 1 × b". Takes over `counts`. */
static void set_tally(json_t *traits, const char *label, json_t *counts)
{
    AUTO(string_list) parts = {0};
    const char *text;
    json_t *count;
    json_object_foreach (counts, text, count)
        string_list_addf(&parts, "%lld × %s", json_integer_value(count), text);
    string_list_sort(&parts);
    AUTO_FREE char *joined = string_list_join(&parts, ", ");
    if (parts.count)
        json_object_set_new(traits, label, json_string(joined));
    json_decref(counts);
}

static void add_each(json_t *traits, const char *label, json_t *devices, const char *key)
{
    json_t *counts = json_object();
    const char *name;
    json_t *device;
    json_object_foreach (devices, name, device)
        if (*member_text(device, key))
            tally(counts, xstrdup(member_text(device, key)));
    set_tally(traits, label, counts);
}

static void add_ports(json_t *traits, json_t *devices)
{
    json_t *counts = json_object();
    const char *name;
    const char *number;
    json_t *device;
    json_t *port;
    json_object_foreach (devices, name, device)
        json_object_foreach (json_object_get(device, "port"), number, port)
            tally(counts, xformat("%s Gb/s %s %s", member_text(port, "rate"),
                                  member_text(port, "link_layer"), member_text(port, "state")));
    set_tally(traits, "RDMA ports", counts);
}

static void add_interfaces(json_t *traits, json_t *interfaces)
{
    json_t *counts = json_object();
    const char *name;
    json_t *interface;
    json_object_foreach (interfaces, name, interface) {
        const char *kind = member_text(interface, "kind");
        const char *megabits = member_text(interface, "megabits");
        if (strcmp(member_text(interface, "up"), "1") == 0 &&
            (strcmp(kind, "physical") == 0 || strcmp(kind, "bond") == 0))
            tally(counts, xformat("%s%sMTU %s", megabits, *megabits ? " Mb/s " : "",
                                  member_text(interface, "mtu")));
    }
    set_tally(traits, "Interfaces up", counts);
}

static json_t *system_of(json_t *host)
{
    static const char *const plain[][2] = {
        {"Driver", "driver/version"}, {"CUDA", "driver/cuda"},
        {"NCCL", "nccl/version"},     {"NCCL plug-in", "nccl/plugin"},
        {"OFED", "ofed/version"},     {"Fabric Manager", "fabric_manager/version"},
        {"System", "system/os"},      {"Container image", "container/id"},
        {"CPUs", "system/cpus"},      {"Locked memory (bytes)", "limits/memlock"}};
    json_t *details = json_object_get(host, "details");
    json_t *traits = json_object();
    if (json_is_integer(json_object_get(host, "gpus")))
        json_object_set_new(traits, "Usable GPUs",
                            json_sprintf("%.0f", member_figure(host, "gpus")));
    add_each(traits, "GPU model", json_object_get(details, "gpu"), "name");
    add_each(traits, "NVLinks a GPU", json_object_get(details, "gpu"), "nvlinks");
    add_ports(traits, json_object_get(details, "rdma"));
    add_each(traits, "RDMA firmware", json_object_get(details, "rdma"), "firmware");
    add_interfaces(traits, json_object_get(details, "net"));
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        const char *text = fact_text(&(struct facts){.details = details}, "%s", plain[i][1]);
        if (text && *text)
            json_object_set_new(traits, plain[i][0], json_string(text));
    }
    if (*member_text(host, "kernel"))
        json_object_set(traits, "Kernel", json_object_get(host, "kernel"));
    if (*member_text(host, "open_mpi"))
        json_object_set(traits, "Open MPI", json_object_get(host, "open_mpi"));
    return traits;
}

json_t *traits_of(json_t *host)
{
    json_t *traits = json_pack("{s:o}", "system", system_of(host));
    if (json_is_object(json_object_get(host, "env"))) {
        json_t *variables = member_ensure(traits, "environment", json_object);
        json_object_update(variables, json_object_get(json_object_get(host, "details"), "env"));
        json_object_update(variables, json_object_get(host, "env"));
    }
    if (json_is_object(json_object_get(host, "artifacts")))
        json_object_set(traits, "artifact", json_object_get(host, "artifacts"));
    return traits;
}

void traits_fold(json_t *folded, const char *host, json_t *texts)
{
    json_auto_t *name = json_string(host);
    const char *label;
    json_t *value;
    json_object_foreach (texts, label, value)
        if (json_is_string(value))
            json_array_append(member_ensure(member_ensure(folded, label, json_object),
                                            json_string_value(value), json_array),
                              name);
}

/* `changes` is keyed by the change itself, so that hosts with the same one share it. */
static void note_change(json_t *changes, const char *kind, const char *name, json_t *before,
                        json_t *after, const char *host)
{
    bool is_known = (!before || json_is_string(before)) && (!after || json_is_string(after));
    if (!is_known || json_equal(before, after))
        return;
    json_auto_t *change = json_pack("{s:s, s:s, s:O?, s:O?, s:[]}", "kind", kind, "name", name,
                                    "before", before, "after", after, "hosts");
    AUTO_FREE char *key = json_dumps(change, 0);
    if (key && !json_object_get(changes, key))
        json_object_set(changes, key, change);
    if (key && host)
        json_array_append_new(json_object_get(json_object_get(changes, key), "hosts"),
                              json_string(host));
}

static void compare_host(json_t *changes, const char *host, json_t *before, json_t *after,
                         bool is_same_host)
{
    json_auto_t *old_traits = traits_of(before);
    json_auto_t *new_traits = traits_of(after);
    /* Two hosts' ids always differ. */
    if (!is_same_host) {
        json_object_del(json_object_get(old_traits, "environment"), "NCCL_HOSTID");
        json_object_del(json_object_get(new_traits, "environment"), "NCCL_HOSTID");
    }
    const char *kind;
    json_t *old;
    json_object_foreach (old_traits, kind, old) {
        json_t *new = json_object_get(new_traits, kind);
        json_auto_t *labels = json_copy(old);
        json_object_update(labels, new);
        bool absent_is_unknown = strcmp(kind, "system") == 0;
        const char *label;
        json_t *value;
        json_object_foreach (labels, label, value) {
            json_t *was = json_object_get(old, label);
            json_t *is = json_object_get(new, label);
            if (new && (!absent_is_unknown || (was && is)))
                note_change(changes, kind, label, was, is, host);
        }
    }
}

json_t *traits_changes(json_t *before, json_t *after)
{
    json_t *old_hosts = json_object_get(before, "hosts");
    json_t *new_hosts = json_object_get(after, "hosts");
    json_auto_t *changes = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (new_hosts, key, value) {
        /* A host that is new takes the place of the first, so that its differences show too. */
        json_t *old = json_object_get(old_hosts, key);
        json_t *first = json_object_iter_value(json_object_iter(old_hosts));
        compare_host(changes, key, old ? old : first, value, old != NULL);
    }
    if (json_object_get(before, "mpi_args") && json_object_get(after, "mpi_args"))
        note_change(changes, "mpi", "[mpi] args", json_object_get(before, "mpi_args"),
                    json_object_get(after, "mpi_args"), NULL);
    json_t *array = json_array();
    json_object_foreach (changes, key, value)
        json_array_append(array, value);
    return array;
}
