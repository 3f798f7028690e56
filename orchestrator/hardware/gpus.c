#include "hardware/gpus.h"

#include <stdio.h>
#include <string.h>

#include "common/probe.h"
#include "common/text.h"

/* The driver and a desktop keep a little for themselves. */
#define IDLE_SHARE_OF_MEMORY 0.1

int gpu_count(const struct facts *facts)
{
    size_t count = json_object_size(json_object_get(facts->details, "gpu"));
    return count < PROBE_MAX_GPUS ? (int)count : PROBE_MAX_GPUS;
}

int gpu_at(const struct facts *facts, const char *address)
{
    for (int gpu = 0; address && gpu < gpu_count(facts); gpu++)
        if (fact_is(facts, address, "gpu/%d/pci", gpu))
            return gpu;
    return -1;
}

static bool entry_names(const char *entry, const struct facts *facts, int gpu)
{
    const char *uuid = fact_text(facts, "gpu/%d/uuid", gpu);
    uint64_t number;
    if (text_to_number(entry, INT32_MAX, &number))
        return (int)number == gpu;
    if (text_starts_with(entry, "MIG-"))
        return fact_number(facts, "gpu/%d/mig", gpu) == 1;
    return uuid && text_starts_with(uuid, entry);
}

int gpu_place(const struct facts *facts, const char *setting, int gpu)
{
    if (!setting)
        return gpu;
    AUTO(string_list) entries = {0};
    int place = -1;
    text_split(setting, ", ", &entries);
    for (size_t i = 0; i < entries.count && place < 0; i++)
        place = entry_names(entries.items[i], facts, gpu) ? (int)i : -1;
    return place;
}

bool gpu_is_visible(const struct facts *facts, int gpu)
{
    return gpu_place(facts, fact_text(facts, "env/CUDA_VISIBLE_DEVICES"), gpu) >= 0;
}

int gpu_visible_count(const struct facts *facts)
{
    int count = 0;
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        count += gpu_is_visible(facts, gpu);
    return count;
}

int gpu_of_rank(const struct facts *facts, size_t rank)
{
    const char *setting = fact_text(facts, "env/CUDA_VISIBLE_DEVICES");
    for (int gpu = 0; setting && gpu < gpu_count(facts); gpu++)
        if (gpu_place(facts, setting, gpu) == (int)rank)
            return gpu;
    return (int)rank;
}

struct string_list gpus_on_the_bus(const struct facts *facts)
{
    AUTO(string_list) devices = fact_names(facts, "pci");
    struct string_list gpus = {0};
    for (size_t i = 0; i < devices.count; i++)
        if (fact_is(facts, "gpu", "pci/%s/kind", devices.items[i]))
            string_list_add(&gpus, devices.items[i]);
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (address && !string_list_contains(&gpus, address))
            string_list_add(&gpus, address);
    }
    return gpus;
}

int gpu_nvlink_peers(const struct facts *facts, int gpu)
{
    int peers = 0;
    for (int peer = 0; peer < gpu_count(facts); peer++)
        peers += fact_is(facts, "nvlink", "gpu/%d/peer/%d", gpu, peer);
    return peers;
}

/* Blackwell's boards and racks, and some guests, do not show their switches on the PCI bus. */
bool gpus_have_nvswitch(const struct facts *facts)
{
    enum {
        PEERS_ON_A_SWITCHED_BOARD = 7
    };
    return fact_number(facts, "nvswitch/count") > 0 || fact_is(facts, "ready", "gpu/0/fabric") ||
           gpu_nvlink_peers(facts, 0) >= PEERS_ON_A_SWITCHED_BOARD;
}

bool gpu_is_card(const struct facts *facts, int gpu)
{
    static const char *const marks[] = {"PCIe",   "PCIE",  " NVL", "RTX",
                                        "Quadro", "TITAN", " A30", " A40"};
    const char *name = fact_text_or(facts, "", "gpu/%d/name", gpu);
    bool is_card = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        is_card |= strstr(name, marks[i]) != NULL;
    return is_card && !gpu_is_coherent(facts, gpu);
}

/* The bus tells before NVML is asked, and so in time for the plan. */
static bool has_pci_id(const struct facts *facts, int gpu, const char *id)
{
    return fact_is(facts, id, "pci/%s/device", fact_text_or(facts, "", "gpu/%d/pci", gpu));
}

bool gpu_is_gb10(const struct facts *facts)
{
    return has_pci_id(facts, 0, "0x2e12") || fact_is(facts, "NVIDIA GB10", "gpu/0/name");
}

bool gpu_is_coherent(const struct facts *facts, int gpu)
{
    static const char *const gh200_to_gb300[] = {"0x2342", "0x2348", "0x2941", "0x31c2"};
    const char *name = fact_text_or(facts, "", "gpu/%d/name", gpu);
    bool is_coherent = gpu_is_gb10(facts) || fact_number(facts, "gpu/%d/c2c", gpu) == 1 ||
                       text_starts_with(name, "NVIDIA GH") || text_starts_with(name, "NVIDIA GB");
    for (size_t i = 0; i < COUNT_OF(gh200_to_gb300); i++)
        is_coherent |= has_pci_id(facts, gpu, gh200_to_gb300[i]);
    return is_coherent;
}

bool gpu_is_busy(const struct facts *facts, int gpu)
{
    /* A container is not shown the processes of another. */
    return fact_number(facts, "gpu/%d/processes", gpu) > 0 ||
           (!gpu_is_coherent(facts, gpu) &&
            fact_number(facts, "gpu/%d/memory_free", gpu) <
                (1 - IDLE_SHARE_OF_MEMORY) * fact_number(facts, "gpu/%d/memory", gpu));
}

struct string_list gpus_in_others_use(const struct facts *facts)
{
    struct string_list addresses = {0};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        if (gpu_is_busy(facts, gpu) && fact_text(facts, "gpu/%d/pci", gpu))
            string_list_add(&addresses, fact_text(facts, "gpu/%d/pci", gpu));
    return addresses;
}

struct gpu_label gpu_label(const struct facts *facts, int gpu)
{
    struct gpu_label label;
    const char *address = fact_text(facts, "gpu/%d/pci", gpu);
    if (address)
        snprintf(label.text, sizeof(label.text), "GPU %d (%.16s)", gpu, address);
    else
        snprintf(label.text, sizeof(label.text), "GPU %d", gpu);
    return label;
}

bool cuda_has_started(const struct facts *facts)
{
    return fact_text(facts, "driver/cuda_gpus");
}
