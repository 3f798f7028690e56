/* How a vendor can see a fault without this program. */
#include <string.h>

#include "analysis/acceptance.h"
#include "common/text.h"
#include "model/json_values.h"
#include "model/members.h"

enum {
    MOST_RAILS = 2
};

PRINTF_LIKE(3)
static void add_command(json_t *commands, const json_t *machine, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *command = xvformat(format, args);
    va_end(args);
    json_auto_t *added = json_pack("{s:o, s:o}", "on", json_from_text(member_text(machine, "name")),
                                   "command", json_from_text(command));
    for (size_t i = 0; i < json_array_size(commands); i++)
        if (json_equal(json_array_get(commands, i), added))
            return;
    json_array_append(commands, added);
}

/* Much of what goes into a command was told by a host. */
static char *quoted(const char *word)
{
    struct buffer text = {0};
    shell_quote(&text, word);
    return buffer_take(&text);
}

static double ranks_of(const json_t *machine)
{
    return fmax(1, member_figure(machine, "ranks"));
}

static void add_nccl_pair(json_t *commands, const json_t *machine, const json_t *peer)
{
    AUTO_FREE char *list = xformat("%s:%.0f,%s:%.0f", member_text(machine, "address"),
                                   ranks_of(machine), member_text(peer, "address"), ranks_of(peer));
    AUTO_FREE char *hosts = quoted(list);
    add_command(commands, machine,
                "mpirun -np %.0f -H %s --bind-to none -x NCCL_ALGO=Ring all_reduce_perf -b 64M "
                "-e 1G -f 2 -g 1",
                ranks_of(machine) + ranks_of(peer), hosts);
}

static void add_network_test(json_t *commands, const json_t *machine, const json_t *peer,
                             const json_t *suspect)
{
    AUTO_FREE char *address = quoted(member_text(peer, "address"));
    AUTO(string_list) devices = member_list(json_object_get(suspect, "nics") ? suspect : machine,
                                            json_object_get(suspect, "nics") ? "nics" : "hcas");
    if (!json_object_get(machine, "hcas")) {
        add_command(commands, peer, "iperf3 -s");
        add_command(commands, machine, "iperf3 -c %s -P 4", address);
        add_command(commands, machine, "iperf3 -c %s -P 4 -R", address);
        return;
    }
    for (size_t i = 0; i < devices.count && i < MOST_RAILS; i++) {
        AUTO_FREE char *device = quoted(devices.items[i]);
        add_command(commands, peer, "ib_write_bw -d %s -b -F --report_gbits", device);
        add_command(commands, machine, "ib_write_bw -d %s -b -F --report_gbits %s", device,
                    address);
    }
}

/* A link's other end, or else a host to keep. */
static const json_t *choose_peer(const json_t *machines, const json_t *machine,
                                 const json_t *suspect)
{
    bool is_link = strcmp(member_text(suspect, "kind"), "link") == 0;
    const json_t *chosen = NULL;
    for (size_t i = 0; i < json_array_size(machines); i++) {
        const json_t *other = json_array_get(machines, i);
        if (other == machine || !*member_text(other, "address") ||
            (is_link && !object_names_host(suspect, member_text(other, "name"))))
            continue;
        if (machine_is_advised(other, ADVICE_KEEP))
            return other;
        if (!chosen || machine_is_advised(other, ADVICE_UNDECIDED))
            chosen = other;
    }
    return chosen;
}

static void add_pair_tests(json_t *commands, const json_t *acceptance, const json_t *machine,
                           const json_t *suspect)
{
    const json_t *peer = choose_peer(json_object_get(acceptance, "machines"), machine, suspect);
    if (!peer)
        return;
    add_network_test(commands, machine, peer, suspect);
    if (strcmp(member_text(machine, "backend"), "nccl") == 0)
        add_nccl_pair(commands, machine, peer);
}

static void add_inside_tests(json_t *commands, const json_t *machine)
{
    if (strcmp(member_text(machine, "backend"), "nccl") != 0)
        return;
    add_command(commands, machine, "all_reduce_perf -b 64M -e 1G -f 2 -g %.0f", ranks_of(machine));
    add_command(commands, machine, "nvidia-smi nvlink -s");
}

static void add_gpu_tests(json_t *commands, const json_t *machine, const json_t *gpu)
{
    AUTO_FREE char *index = xformat("%.0f", member_figure(gpu, "index"));
    AUTO_FREE char *id = quoted(*member_text(gpu, "uuid") ? member_text(gpu, "uuid") : index);
    add_command(commands, machine, "CUDA_VISIBLE_DEVICES=%s gpu_burn -tc 300 &", id);
    add_command(commands, machine, "nvidia-smi dmon -i %s -s pucve -c 300", index);
    add_command(commands, machine, "nvidia-smi -q -i %s", index);
}

static void add_suspects(json_t *commands, const json_t *acceptance, const json_t *machine)
{
    const json_t *suspects = json_object_get(json_object_get(acceptance, "isolate"), "suspects");
    for (size_t i = 0; i < json_array_size(suspects); i++) {
        const json_t *suspect = json_array_get(suspects, i);
        if (!object_names_host(suspect, member_text(machine, "name")))
            continue;
        if (strcmp(member_text(suspect, "cause"), "slow-inside") == 0)
            add_inside_tests(commands, machine);
        else
            add_pair_tests(commands, acceptance, machine, suspect);
    }
}

json_t *machine_reproduction(const json_t *acceptance, const json_t *machine)
{
    json_t *commands = json_array();
    const json_t *gpus = json_object_get(machine, "gpus");
    const char *step = member_text(machine, "step");
    if (machine_has_fault(machine, FINDING_HOST_DIED))
        add_command(commands, machine, "sudo journalctl -k -b -1 -n 200");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        if (strcmp(member_text(json_array_get(gpus, i), "verdict"), "fail") == 0)
            add_gpu_tests(commands, machine, json_array_get(gpus, i));
    add_suspects(commands, acceptance, machine);
    if (strcmp(step, "alone") == 0)
        add_inside_tests(commands, machine);
    if (strcmp(step, "cluster") == 0 || strcmp(step, "soak") == 0 ||
        machine_has_fault(machine, FINDING_RDMA_TIMEOUT))
        add_pair_tests(commands, acceptance, machine, NULL);
    if (json_object_get(machine, "hcas"))
        add_command(commands, machine, "ibstat");
    if (machine_has_fault(machine, FINDING_GPU_MISSING))
        add_command(commands, machine, "lspci -d 10de: && nvidia-smi -L");
    if (machine_has_fault(machine, FINDING_PCIE_DEGRADED))
        add_command(commands, machine, "sudo lspci -vv | grep -E '^[0-9a-f]|Lnk(Cap|Sta):'");
    if (machine_has_fault(machine, FINDING_NVLINK_DOWN))
        add_command(commands, machine, "nvidia-smi nvlink -s");
    if (json_array_size(gpus)) {
        add_command(commands, machine, "dcgmi diag -r 3");
        add_command(commands, machine, "sudo nvidia-bug-report.sh");
    }
    add_command(commands, machine, "sudo dmesg -T --level=err,warn");
    return commands;
}
