#include "measure.h"

#include <stdlib.h>

#include "check.h"
#include "common/clock.h"
#include "group.h"

/* A timing that covers this much is long enough, however brief. */
#define AMPLE_BYTES ((size_t)4 << 20)
#define TIMING_OVERSHOOT 1.25

struct meter {
    struct engine *engine;
    MPI_Comm group;
    const struct options *options;
    struct shape shape;
    int first_rank;
    unsigned round;
    struct pattern *patterns; /* for each slot, like `buffers` */
    struct buffers *buffers;
};

/* What one process saw of one measurement. */
struct sample {
    double time_us;
    uint64_t wrong;
};

struct meter *meter_create(struct engine *engine, MPI_Comm group, const struct options *options,
                           const struct shape *shape)
{
    struct meter *meter = xcalloc(1, sizeof(*meter));
    *meter = (struct meter){
        .engine = engine,
        .group = group,
        .options = options,
        .shape = *shape,
        .first_rank = group_process(group) * engine->slots,
        .patterns = xcalloc((size_t)engine->slots, sizeof(*meter->patterns)),
        .buffers = xcalloc((size_t)engine->slots, sizeof(*meter->buffers)),
    };
    return meter;
}

void meter_destroy(struct meter *meter)
{
    if (!meter)
        return;
    for (int slot = 0; slot < meter->engine->slots; slot++)
        pattern_release(&meter->patterns[slot]);
    free(meter->patterns);
    free(meter->buffers);
    free(meter);
}

/* Successive calls walk through the buffers, as in nccl-tests, so that caches do not flatter. */
static void place_call(struct meter *meter, int call, bool in_place)
{
    struct engine *engine = meter->engine;
    size_t bytes = shape_bytes(&meter->shape);
    size_t offset = bytes ? (size_t)call % (engine->capacity / bytes) * bytes : 0;
    for (int slot = 0; slot < engine->slots; slot++)
        meter->buffers[slot] = shape_place(&meter->shape, meter->first_rank + slot,
                                           engine->memory[slot], offset, in_place);
}

static int run_calls(struct meter *meter, int calls, bool in_place, struct error *error)
{
    struct engine *engine = meter->engine;
    for (int call = 0; call < calls; call++) {
        place_call(meter, call, in_place);
        if (engine->operations->start(engine, &meter->shape, meter->buffers, error) < 0)
            return -1;
    }
    return engine->operations->wait(engine, error);
}

static int time_calls(struct meter *meter, int calls, bool in_place, double *seconds,
                      struct error *error)
{
    struct engine *engine = meter->engine;
    const struct engine_operations *operations = engine->operations;
    if (operations->prime && !meter->options->is_rough)
        operations->prime(engine);
    MPI_Barrier(meter->group);

    double start = clock_seconds();
    if (operations->fence)
        operations->fence(engine);
    if (run_calls(meter, calls, in_place, error) < 0)
        return -1;
    if (operations->fence)
        operations->fence(engine);
    *seconds = clock_seconds() - start;
    return 0;
}

/* How many calls to time, given that `calls` took `seconds`. No more, if that was enough. */
static int calls_needed(const struct meter *meter, int calls, double seconds)
{
    size_t bytes = shape_bytes(&meter->shape);
    double wanted = meter->engine->shortest_timing_seconds;
    if (bytes == 0 || seconds >= wanted || meter->options->is_rough)
        return calls;
    double by_time = calls * wanted / seconds * TIMING_OVERSHOOT;
    double by_bytes = (double)(AMPLE_BYTES - 1) / (double)bytes;
    return 1 + (int)(by_time < by_bytes ? by_time : by_bytes);
}

static int time_one_call(struct meter *meter, bool in_place, double *time_us, struct error *error)
{
    /* Even with no warm-up: NCCL makes its connections during a first call. */
    if (!meter->options->is_rough && run_calls(meter, 1, in_place, error) < 0)
        return -1;
    for (int calls = 0, needed = meter->options->iterations; needed > calls;) {
        calls = needed;
        double seconds = 0;
        if (time_calls(meter, calls, in_place, &seconds, error) < 0)
            return -1;
        *time_us = seconds * 1e6 / calls;
        needed = calls_needed(meter, calls, seconds);
        /* This also keeps early ranks from checking while the others are still being timed. */
        MPI_Allreduce(MPI_IN_PLACE, &needed, 1, MPI_INT, MPI_MAX, meter->group);
    }
    return 0;
}

static struct check check_for(const struct meter *meter, int slot)
{
    return (struct check){
        .engine = meter->engine,
        .slot = slot,
        .rank = meter->first_rank + slot,
        .shape = &meter->shape,
        .pattern = &meter->patterns[slot],
        .buffers = meter->buffers[slot],
        .round = meter->round,
    };
}

static int check_call(struct meter *meter, bool in_place, uint64_t *wrong, struct error *error)
{
    meter->round++;
    place_call(meter, 0, in_place);
    for (int slot = 0; slot < meter->engine->slots; slot++) {
        struct check check = check_for(meter, slot);
        if (check_prepare(&check, error) < 0)
            return -1;
    }
    if (run_calls(meter, 1, in_place, error) < 0)
        return -1;
    for (int slot = 0; slot < meter->engine->slots; slot++) {
        struct check check = check_for(meter, slot);
        if (check.rank == meter->options->corrupt_rank && check_corrupt(&check, error) < 0)
            return -1;
        if (check_verify(&check, wrong, error) < 0)
            return -1;
    }
    return 0;
}

static int measure_placement(struct meter *meter, bool in_place, struct row *row,
                             struct error *error)
{
    struct measurement *measurement = in_place ? &row->in_place : &row->out_of_place;
    int checks = in_place && !shape_works_in_place(&meter->shape) ? 0 : meter->options->checks;
    struct sample own = {0};
    if (time_one_call(meter, in_place, &own.time_us, error) < 0)
        return -1;
    for (int i = 0; i < checks; i++)
        if (check_call(meter, in_place, &own.wrong, error) < 0)
            return -1;

    AUTO_FREE struct sample *samples = group_gather(meter->group, &own, sizeof(own));
    double time_sum = 0;
    for (int process = 0; process < row->processes; process++) {
        time_sum += samples[process].time_us;
        measurement->wrong += samples[process].wrong;
        row->process_wrong[process] += samples[process].wrong;
        if (!in_place)
            row->process_time_us[process] = samples[process].time_us;
    }
    measurement->is_checked = checks > 0;
    measurement_set_time(measurement, &meter->shape, time_sum / row->processes);
    return 0;
}

static int blame_call(const struct meter *meter, struct error *error)
{
    return error_set(error, "%s of %zu bytes failed: %s", collective_names[meter->shape.collective],
                     shape_bytes(&meter->shape), error->text);
}

int meter_warm_up(struct meter *meter, size_t bytes, struct error *error)
{
    shape_resize(&meter->shape, bytes);
    if (run_calls(meter, meter->options->warmups, false, error) < 0)
        return blame_call(meter, error);
    return 0;
}

int meter_measure(struct meter *meter, size_t bytes, struct row *row, struct error *error)
{
    if (meter_warm_up(meter, bytes, error) < 0)
        return -1;
    int processes = group_size(meter->group);
    *row = (struct row){
        .shape = meter->shape,
        .processes = processes,
        .process_time_us = xcalloc((size_t)processes, sizeof(*row->process_time_us)),
        .process_wrong = xcalloc((size_t)processes, sizeof(*row->process_wrong)),
    };
    if (measure_placement(meter, false, row, error) == 0 &&
        measure_placement(meter, true, row, error) == 0)
        return 0;
    row_release(row);
    return blame_call(meter, error);
}

int meter_time(struct meter *meter, size_t bytes, int calls, double *seconds, struct error *error)
{
    shape_resize(&meter->shape, bytes);
    return time_calls(meter, calls, false, seconds, error) < 0 ? blame_call(meter, error) : 0;
}

int meter_check(struct meter *meter, size_t bytes, uint64_t *wrong, struct error *error)
{
    shape_resize(&meter->shape, bytes);
    return check_call(meter, false, wrong, error) < 0 ? blame_call(meter, error) : 0;
}
