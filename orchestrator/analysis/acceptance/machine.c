/* A host as its vendor knows it, and the figures by which it is compared. */
#include <string.h>

#include "analysis/acceptance.h"
#include "hardware/gpus.h"
#include "hardware/rdma.h"
#include "model/json_values.h"
#include "model/members.h"
#include "model/wording.h"

const struct measure host_measures[] = {
    {"pair_busbw", "best bandwidth with another host", UNIT_RATE, 0.15, false},
    {"alone_busbw", "bandwidth among its own GPUs", UNIT_RATE, 0.1, false},
    {0},
};

const struct measure gpu_measures[] = {
    {"tflops", "tensor cores", UNIT_TFLOPS, 0.1, true},
    {"fp32_tflops", "FP32", UNIT_TFLOPS, 0.1, true},
    {"fp64_tflops", "FP64", UNIT_TFLOPS, 0.1, true},
    {"memory_gbps", "memory bandwidth", UNIT_RATE, 0.1, false},
    {"h2d_gbps", "copies from the host", UNIT_RATE, 0.2, false},
    {"d2h_gbps", "copies to the host", UNIT_RATE, 0.2, false},
    {"peer_gbps", "copies to other GPUs", UNIT_RATE, 0.1, false},
    {"max_celsius", "highest temperature", UNIT_CELSIUS, 10, true},
    {0},
};

char *measure_text(const struct measure *measure, double figure)
{
    if (measure->unit == UNIT_RATE || !isfinite(figure))
        return xstrdup(rate_text(figure).text);
    if (measure->unit == UNIT_CELSIUS)
        return xformat("%.0f °C", figure);
    return xformat("%.*f TFLOPS", figure < 1 ? 2 : figure < 100, figure);
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(object, key, json_from_text(text));
}

static json_t *addresses_of(const struct facts *facts, const char *interface)
{
    json_t *addresses = json_array();
    for (size_t i = 0; i < facts->address_count; i++)
        if (strcmp(facts->addresses[i].interface, interface) == 0)
            json_array_append_new(addresses, json_string(facts->addresses[i].text));
    AUTO(string_list) numbers = fact_names(facts, "identity/ipv6/%s", interface);
    for (size_t i = 0; i < numbers.count; i++)
        json_array_append_new(addresses, json_from_text(fact_text(facts, "identity/ipv6/%s/%s",
                                                                  interface, numbers.items[i])));
    return addresses;
}

/* The physical ones, and those others that have an address. */
static json_t *interfaces_of(const struct facts *facts)
{
    json_t *interfaces = json_array();
    AUTO(string_list) names = fact_names(facts, "net");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *kind = fact_text_or(facts, "", "net/%s/kind", name);
        json_auto_t *addresses = addresses_of(facts, name);
        if (strcmp(kind, "loopback") == 0 ||
            (strcmp(kind, "physical") != 0 && !json_array_size(addresses)))
            continue;
        json_t *interface = json_pack("{s:o, s:o, s:O}", "name", json_from_text(name), "kind",
                                      json_from_text(kind), "addresses", addresses);
        set_text(interface, "mac", fact_text(facts, "identity/mac/%s", name));
        set_text(interface, "pci", fact_text(facts, "net/%s/pci", name));
        json_array_append_new(interfaces, interface);
    }
    return interfaces;
}

static json_t *adapters_of(const struct facts *facts)
{
    static const char *const keys[] = {"model", "pci", "firmware"};
    json_t *adapters = json_array();
    AUTO(string_list) names = fact_names(facts, "rdma");
    string_list_sort_naturally(&names);
    for (size_t i = 0; i < names.count; i++) {
        json_t *adapter = json_object();
        set_text(adapter, "name", names.items[i]);
        set_text(adapter, "guid", fact_text(facts, "identity/guid/%s", names.items[i]));
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            set_text(adapter, keys[key], fact_text(facts, "rdma/%s/%s", names.items[i], keys[key]));
        json_array_append_new(adapters, adapter);
    }
    return adapters;
}

static json_t *identity_of(const struct checked_host *host)
{
    const struct facts *facts = host->facts;
    json_t *identity = json_object();
    set_text(identity, "ssh_address", host->host->address);
    set_text(identity, "hostname", facts->hostname);
    set_text(identity, "vendor", fact_text(facts, "system/vendor"));
    set_text(identity, "product", fact_text(facts, "system/product"));
    AUTO(string_list) keys = fact_names(facts, "identity");
    for (size_t i = 0; i < keys.count; i++)
        set_text(identity, keys.items[i], fact_text(facts, "identity/%s", keys.items[i]));
    json_object_set_new(identity, "interfaces", interfaces_of(facts));
    json_object_set_new(identity, "adapters", adapters_of(facts));
    return identity;
}

static json_t *gpu_at_address(json_t *gpus, const char *pci)
{
    for (size_t i = 0; i < json_array_size(gpus); i++)
        if (*pci && strcmp(member_text(json_array_get(gpus, i), "pci"), pci) == 0)
            return json_array_get(gpus, i);
    json_array_append_new(gpus, json_object());
    return json_array_get(gpus, json_array_size(gpus) - 1);
}

/* The facts also have those that burn-in did not get to. */
static json_t *gpus_of(const struct checked_host *host, const json_t *loaded)
{
    static const char *const keys[] = {"name", "pci", "uuid", "serial"};
    json_t *gpus = json_array();
    for (int index = 0; index < gpu_count(host->facts); index++) {
        json_t *gpu = json_pack("{s:i}", "index", index);
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            set_text(gpu, keys[key], fact_text(host->facts, "gpu/%d/%s", index, keys[key]));
        json_array_append_new(gpus, gpu);
    }
    for (size_t i = 0; i < json_array_size(loaded); i++) {
        const json_t *figures = json_array_get(loaded, i);
        if (!gpu_is_in_host(figures, host->name))
            continue;
        json_t *gpu = gpu_at_address(gpus, member_text(figures, "pci"));
        json_object_set(gpu, "index", json_object_get(figures, "index"));
        set_text(gpu, "verdict", member_text(figures, "verdict"));
        set_text(gpu, "action", member_text(figures, "action"));
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            set_text(gpu, keys[key], member_text(figures, keys[key]));
        for (const struct measure *measure = gpu_measures; measure->key; measure++)
            json_object_set(gpu, measure->key, json_object_get(figures, measure->key));
    }
    return gpus;
}

json_t *machine_describe(const struct checked_host *host, const json_t *gpus)
{
    json_t *machine = json_pack("{s:o, s:o, s:o}", "name", json_from_text(host->name), "identity",
                                identity_of(host), "gpus", gpus_of(host, gpus));
    AUTO(rdma_ports) ports = rdma_ports_used(host->facts);
    for (size_t i = 0; i < ports.count; i++)
        json_array_append_new(member_ensure(machine, "hcas", json_array),
                              json_from_text(ports.items[i].device));
    return machine;
}

double machine_worst_gpu(const json_t *machine, const char *key, bool is_highest)
{
    const json_t *gpus = json_object_get(machine, "gpus");
    double worst = NAN;
    for (size_t i = 0; i < json_array_size(gpus); i++)
        worst = (is_highest ? fmax : fmin)(worst, member_figure(json_array_get(gpus, i), key));
    return worst;
}

char *describe_machine(const json_t *machine)
{
    AUTO(string_list) parts = member_list(machine, "faults");
    AUTO(string_list) warnings = member_list(machine, "warnings");
    if (!parts.count && *member_text(machine, "step"))
        string_list_addf(&parts, "no answer from %s", member_text(machine, "step"));
    string_list_extend(&parts, &warnings);
    if (json_object_get(machine, "worse"))
        string_list_add(&parts, "got worse");
    if (json_object_get(machine, "failed_before"))
        string_list_add(&parts, "failed before");
    return string_list_join(&parts, ", ");
}
