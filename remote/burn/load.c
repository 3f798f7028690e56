/* The order of one GPU's tests, and their shares of the time. */
#include <ctype.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>

#include "common/files.h"
#include "memory.h"
#include "products.h"
#include "roles.h"

/* A longer burn has several rounds, each with other values. */
#define ROUND_SECONDS 60

/*
 * The shares of a round. What is left goes to the usual range of the tensor cores' main type, which
 * draws the most power. Memory comes after that, when it is hot.
 */
#define SHARE_OF_A_SERIES 0.02
#define SHARE_OF_MEMORY 0.12

struct load {
    struct products products[TYPE_COUNT];
    enum value_type main_type; /* the last that the GPU has */
    struct gpu gpu;
    struct pinned host;
};

/* Host memory is then taken from the GPU's own NUMA node. */
static void move_near(const struct gpu *gpu)
{
    char address[32] = "";
    CUDA(cuDeviceGetPCIBusId, address, sizeof(address), gpu->device);
    for (char *at = address; *at; at++)
        *at = (char)tolower(*at);
    AUTO_FREE char *path = xformat("/sys/bus/pci/devices/%s/local_cpus", address);
    AUTO(buffer) mask = {0};
    struct error ignored;
    if (file_read(path, 4096, &mask, &ignored) < 0)
        return;
    cpu_set_t near;
    CPU_ZERO(&near);
    for (size_t at = mask.size, cpu = 0; at-- > 0;) {
        char digit = mask.data[at];
        int bits = isdigit(digit) ? digit - '0' : digit - 'a' + 10;
        for (int bit = 0; bit < 4 && isxdigit(digit); bit++, cpu++)
            if (bits >> bit & 1)
                CPU_SET(cpu, &near);
    }
    sched_setaffinity(0, sizeof(near), &near);
}

static void prepare(struct load *load, const char *uuid)
{
    cuda_start(uuid);
    gpu_open(&load->gpu, 0);
    move_near(&load->gpu);
    memory_take(&load->gpu);
    load->host = memory_pin(&load->gpu);
    for (enum value_type type = 0; type < TYPE_COUNT; type++) {
        products_prepare(&load->products[type], &load->gpu, type);
        if (load->products[type].kernel)
            load->main_type = type;
    }
    const struct products *main = &load->products[load->main_type];
    tell("kernel", "%s %u", main->is_for_hopper ? "wgmma" : "mma", main->size);
}

static void run_round(struct load *load, unsigned round, double seconds)
{
    double left = 1 - SHARE_OF_MEMORY;
    for (enum value_type type = 0; type <= load->main_type; type++) {
        tell("work", "%s", type_name(type));
        for (enum value_range range = 0; range < RANGE_COUNT; range++) {
            bool is_main = type == load->main_type && range == RANGE_USUAL;
            double share = is_main ? left : SHARE_OF_A_SERIES;
            if (is_main)
                tell("work", "%s at full power", type_name(type));
            products_run(&load->products[type], &load->gpu, range, round, share * seconds,
                         load->host.words);
            left -= share;
        }
    }
    tell("work", "memory");
    memory_test_patterns(&load->gpu, round, SHARE_OF_MEMORY * seconds);
}

/* By the GPU's clock, so that a busy processor cannot make it look slow. */
static double teraflops(const struct products *products)
{
    return products->operations / products->gpu_seconds / 1e12;
}

static void tell_products(const struct load *load)
{
    const struct products *main = &load->products[load->main_type];
    tell_speed(SPEED_TENSOR, teraflops(main));
    tell_speed(SPEED_FP16, teraflops(&load->products[TYPE_FP16]));
    tell_speed(SPEED_FP32, teraflops(&load->products[TYPE_FP32]));
    tell_speed(SPEED_FP64, teraflops(&load->products[TYPE_FP64]));
    tell("duty", "%.4f", main->gpu_seconds / main->wall_seconds);
    for (const struct products *products = load->products; products <= main; products++) {
        AUTO_FREE char *key = xformat("digest/%s", type_name(products->type));
        tell(key, "%016" PRIx64, products->digest);
    }
}

void load_gpu(size_t gpu)
{
    static struct load load;
    prepare(&load, board->uuids[gpu]);
    unsigned rounds = (unsigned)(board->seconds / ROUND_SECONDS + 0.5);
    rounds += !rounds;
    for (unsigned round = 0; round < rounds; round++)
        run_round(&load, round, board->seconds / rounds);
    tell_products(&load);
    tell("work", "copies");
    memory_measure_copies(&load.gpu);
    /* GPUs share PCIe switches and the host's memory. */
    child_take_turn();
    memory_measure_host_copies(&load.gpu, load.host);
    board->has_lasted[gpu] = true;
    tell("done", "load");
}
