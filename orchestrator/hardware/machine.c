#include "hardware/machine.h"

#include "hardware/gpus.h"
#include "hardware/rdma.h"

enum {
    GPUS_ON_A_BOARD = 8,
    FEWEST_DEVICES = 4,
    TCPX_GIGABITS = 200,
};

bool machine_is_container(const struct facts *facts)
{
    return fact_number(facts, "system/container") == 1;
}

bool machine_is_azure(const struct facts *facts)
{
    return fact_is(facts, "Microsoft Corporation", "system/vendor") &&
           fact_number(facts, "system/virtual") == 1;
}

static bool is_whole_board(const struct facts *facts)
{
    return gpu_count(facts) >= GPUS_ON_A_BOARD && gpus_have_nvswitch(facts);
}

static struct cloud_network efa_network(const struct facts *facts, size_t present)
{
    static const struct {
        const char *type;
        size_t devices;
        double gigabits;
    } types[] = {{"p4d.24xlarge", 4, 100},   {"p4de.24xlarge", 4, 100},
                 {"p5.48xlarge", 32, 100},   {"p5e.48xlarge", 32, 100},
                 {"p5en.48xlarge", 16, 200}, {"p6-b200.48xlarge", 8, 400}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (fact_is(facts, types[i].type, "system/product"))
            return (struct cloud_network){CLOUD_EFA, present, types[i].devices, types[i].gigabits};
    return present && is_whole_board(facts)
               ? (struct cloud_network){CLOUD_EFA, present, .wanted = FEWEST_DEVICES}
               : (struct cloud_network){0};
}

/* An A3 High has four gVNICs for its GPUs and an A3 Mega eight, besides the first. */
static struct cloud_network tcpx_network(const struct facts *facts)
{
    AUTO(string_list) devices = fact_names(facts, "pci");
    size_t nics = 0;
    for (size_t i = 0; i < devices.count; i++)
        nics += fact_is(facts, "gve", "pci/%s/driver", devices.items[i]);
    if (!nics || !is_whole_board(facts) || fact_is(facts, "sm_80", "gpu/0/architecture"))
        return (struct cloud_network){0};
    size_t present = nics - 1;
    return (struct cloud_network){CLOUD_TCPX, present,
                                  present > FEWEST_DEVICES ? GPUS_ON_A_BOARD : FEWEST_DEVICES,
                                  TCPX_GIGABITS};
}

struct cloud_network cloud_network_of(const struct facts *facts)
{
    AUTO(rdma_ports) ports = rdma_ports_all(facts);
    size_t efas = 0;
    for (size_t i = 0; i < ports.count; i++)
        efas += fact_is(facts, "efa", "rdma/%s/driver", ports.items[i].device);
    struct cloud_network network = efa_network(facts, efas);
    return network.fabric || ports.count ? network : tcpx_network(facts);
}
