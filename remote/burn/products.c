#include "products.h"

#include <inttypes.h>

#include "common/clock.h"
#include "reference.h"

/* Batches are short, so that a signal ends the load at once. */
#define BATCH_SECONDS 0.02

enum {
    BATCHES_IN_FLIGHT = 3,
    MAX_BATCH = 64,
};

static const struct {
    const char *ptx;
    int oldest_gpu;
    unsigned size; /* smaller where some GPUs are very slow */
    unsigned threads;
} portable[TYPE_COUNT] = {
    [TYPE_FP64] = {ptx_fp64, 75, 2048, FMA_THREADS},
    [TYPE_FP32] = {ptx_fp32, 75, 4096, FMA_THREADS},
    [TYPE_FP16] = {ptx_fp16, 75, 4096, MMA_THREADS},
    [TYPE_BF16] = {ptx_bf16, 80, MAX_SIZE, MMA_THREADS},
};

static void map_matrix(struct tensor_map *map, uint64_t address, uint64_t size)
{
    CUDA(cuTensorMapEncodeTiled, map, CUDA_MAP_OF_BF16, 2, address, (uint64_t[]){size, size},
         (uint64_t[]){size * input_bytes(TYPE_BF16)},
         (uint32_t[]){HOPPER_BOX_DEPTH, HOPPER_BOX_ROWS}, (uint32_t[]){1, 1}, 0,
         CUDA_MAP_SWIZZLE_128, CUDA_MAP_PROMOTE_256, 0);
}

static void prepare_for_hopper(struct products *products, const struct gpu *gpu)
{
    products->kernel = gpu_compile(ptx_hopper, "product");
    products->blocks = (unsigned)gpu_attribute(gpu, CUDA_MULTIPROCESSORS) / 2 * 2;
    products->threads = HOPPER_THREADS;
    products->shared_bytes = HOPPER_SHARED_BYTES;
    CUDA(cuFuncSetAttribute, products->kernel, CUDA_MAX_SHARED_BYTES, HOPPER_SHARED_BYTES);
    map_matrix(&products->map_a, products->a, products->size);
    map_matrix(&products->map_b, products->b, products->size);
}

void products_prepare(struct products *products, const struct gpu *gpu, enum value_type type)
{
    int architecture = gpu_attribute(gpu, CUDA_MAJOR) * 10 + gpu_attribute(gpu, CUDA_MINOR);
    size_t size = portable[type].size;
    while (size * size * (2 * input_bytes(type) + result_bytes(type)) > gpu->memory_size)
        size /= 2;
    *products = (struct products){
        .type = type,
        .is_for_hopper = type == TYPE_BF16 && architecture == 90 && size >= HOPPER_TILE,
        .size = (unsigned)size,
        .blocks = (unsigned)(size / TILE * size / TILE),
        .threads = portable[type].threads,
        .a = gpu->memory,
        .b = gpu->memory + size * size * input_bytes(type),
        .c = gpu->memory + size * size * input_bytes(type) * 2,
    };
    if (products->is_for_hopper)
        prepare_for_hopper(products, gpu);
    else if (architecture >= portable[type].oldest_gpu)
        products->kernel = gpu_compile(portable[type].ptx, "product");
}

struct series {
    struct products *products;
    const struct gpu *gpu;
    struct reference *reference;
    char *scratch;
    size_t rows_done; /* by the reference: B's, and then C's */
    size_t rows_refused;
    unsigned turn;
    double gpu_seconds; /* of the repeats */
};

/* Queues the next `count` turns, and times them. */
static void launch(struct series *series, unsigned count, struct stopwatch stopwatch)
{
    struct products *products = series->products;
    uint64_t tally = series->gpu->tally;
    void *arguments[] = {&products->a,    &products->b,  &products->c,     &tally,
                         &products->size, &series->turn, &products->map_a, &products->map_b};
    stopwatch_start(series->gpu, stopwatch);
    for (; count; count--, series->turn++)
        CUDA(cuLaunchKernel, products->kernel, products->blocks, 1, 1, products->threads, 1, 1,
             products->shared_bytes, series->gpu->stream, arguments, NULL);
    stopwatch_stop(series->gpu, stopwatch);
}

static bool is_checked(const struct series *series)
{
    return series->rows_done == 2 * (size_t)series->products->size;
}

/* About a millisecond of the reference's work. */
static void check_some_rows(struct series *series)
{
    size_t size = series->products->size;
    size_t row_bytes = size * result_bytes(series->products->type);
    size_t first = series->rows_done % size;
    bool is_of_results = series->rows_done >= size;
    if (is_of_results)
        CUDA(cuMemcpyDtoH_v2, series->scratch, series->products->c + first * row_bytes,
             SCRATCH_ROWS * row_bytes);
    for (size_t i = 0; i < SCRATCH_ROWS; i++) {
        if (is_of_results)
            series->rows_refused += !reference_accepts_row(series->reference, first + i,
                                                           series->scratch + i * row_bytes);
        else
            reference_add_row(series->reference, first + i);
    }
    series->rows_done += SCRATCH_ROWS;
}

static void await_batch(struct series *series, struct stopwatch batch)
{
    for (bool is_running = true; is_running && !is_checked(series);) {
        check_some_rows(series);
        is_running = TRY_CUDA(cuEventQuery, batch.stop) == CUDA_NOT_READY;
    }
    series->gpu_seconds += stopwatch_seconds(batch);
}

static void repeat(struct series *series, unsigned batch_size, double deadline)
{
    static struct stopwatch batches[BATCHES_IN_FLIGHT];
    for (size_t i = 0; i < BATCHES_IN_FLIGHT; i++)
        if (!batches[i].start)
            batches[i] = stopwatch_make();
    size_t queued = 0;
    size_t ended = 0;
    while (clock_seconds() < deadline || !is_checked(series)) {
        launch(series, batch_size, batches[queued++ % BATCHES_IN_FLIGHT]);
        if (queued - ended == BATCHES_IN_FLIGHT)
            await_batch(series, batches[ended++ % BATCHES_IN_FLIGHT]);
    }
    while (ended < queued)
        await_batch(series, batches[ended++ % BATCHES_IN_FLIGHT]);
}

static void tell_wrong(const struct series *series, enum value_range range)
{
    const char *type = type_name(series->products->type);
    uint64_t differing = gpu_take_tally(series->gpu).wrong;
    if (differing)
        tell("wrong", "%" PRIu64 " repeats of one %s product of %s values differ", differing, type,
             range_name(range));
    if (series->rows_refused)
        tell("wrong", "%zu its %s product of %s values is not what the processor computes",
             series->rows_refused, type, range_name(range));
}

void products_run(struct products *products, const struct gpu *gpu, enum value_range range,
                  unsigned round, double seconds, void *scratch)
{
    static struct reference reference;
    struct series series = {products, gpu, &reference, .scratch = scratch};
    double deadline = clock_seconds() + seconds;
    size_t size = products->size;
    size_t matrix_bytes = size * size * input_bytes(products->type);
    reference_start(&reference, products->type, range, size, 2 * (round * RANGE_COUNT + range));
    gpu_fill(gpu, products->a, matrix_bytes, reference.a);
    gpu_fill(gpu, products->b, matrix_bytes, reference.b);
    launch(&series, 1, gpu->stopwatch);
    double fitting = BATCH_SECONDS / stopwatch_seconds(gpu->stopwatch);

    double began = clock_seconds();
    repeat(&series, fitting < MAX_BATCH ? (unsigned)fitting + 1 : MAX_BATCH, deadline);
    if (range == RANGE_USUAL) {
        products->operations += 2.0 * (double)(size * size * size) * (series.turn - 1);
        products->gpu_seconds += series.gpu_seconds;
        products->wall_seconds += clock_seconds() - began;
    }
    products->digest = digest_add(products->digest, reference.digest);
    tell_wrong(&series, range);
}
