#include "sweep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "group.h"
#include "measure.h"
#include "report.h"

/* With --stop-after, the largest size may be far more than the network can carry in good time. */
#define OPEN_ENDED_WARM_BYTES ((size_t)4 << 20)
#define MIN_LAST_BYTES ((size_t)1 << 20)

struct sweep {
    struct engine *engine;
    MPI_Comm group;
    struct heading heading;
    struct totals totals;
    struct buffer table;
    struct buffer records;
};

/* Whole lines in one write, so that NCCL's log cannot land inside a row. */
static int publish(struct sweep *sweep, struct error *error)
{
    int records_fd = sweep->heading.options->records_fd;
    if (group_process(sweep->group) == 0) {
        if (write_all(STDOUT_FILENO, sweep->table.data, sweep->table.size) < 0)
            return error_errno(error, "cannot write the table");
        if (records_fd >= 0 && write_all(records_fd, sweep->records.data, sweep->records.size) < 0)
            return error_errno(error, "cannot write records to descriptor %d", records_fd);
    }
    buffer_truncate(&sweep->table, 0);
    buffer_truncate(&sweep->records, 0);
    return 0;
}

/* By the measured mean, which every process has alike and which leaves out one-time set-up. */
static bool took_too_long(const struct options *options, const struct row *row)
{
    double seconds =
        (row->out_of_place.time_us + row->in_place.time_us) / 1e6 * options->iterations;
    bool is_all_latency = shape_bytes(&row->shape) < MIN_LAST_BYTES;
    return options->stop_after_seconds && seconds >= options->stop_after_seconds && !is_all_latency;
}

static int measure_sizes(struct sweep *sweep, const struct shape *shape, struct error *error)
{
    const struct options *options = sweep->heading.options;
    struct meter *meter = meter_create(sweep->engine, sweep->group, options, shape);
    size_t bytes = options->sizes.min_bytes;
    /* Socket buffers and congestion windows grow with use, and would hold the first row back. */
    size_t warm_bytes = sizes_largest(&options->sizes);
    if (options->stop_after_seconds && warm_bytes > OPEN_ENDED_WARM_BYTES)
        warm_bytes = OPEN_ENDED_WARM_BYTES;
    int status = meter_warm_up(meter, warm_bytes, error);
    for (bool has_more = true; has_more && status == 0;) {
        struct row row;
        if ((status = meter_measure(meter, bytes, &row, error)) < 0)
            break;
        totals_add(&sweep->totals, &row);
        if (group_process(sweep->group) == 0) {
            table_row(&sweep->table, &row);
            record_row(&sweep->records, &row);
            status = publish(sweep, error);
        }
        has_more = !took_too_long(options, &row) && sizes_advance(&options->sizes, &bytes);
        row_release(&row);
    }
    meter_destroy(meter);
    return status;
}

static int measure_all(struct sweep *sweep, struct error *error)
{
    const struct options *options = sweep->heading.options;
    struct shape shape = {.collective = options->collective, .ranks = sweep->heading.ranks};
    for (int type = options->datatypes.first; type <= options->datatypes.last; type++) {
        shape.datatype = (enum datatype)type;
        for (int op = options->reductions.first; op <= options->reductions.last; op++) {
            shape.reduction = (enum reduction)op;
            for (shape.root = options->roots.first; shape.root <= options->roots.last; shape.root++)
                if (measure_sizes(sweep, &shape, error) < 0)
                    return -1;
        }
    }
    return 0;
}

static size_t range_size(struct range range)
{
    return (size_t)(range.last - range.first) + 1;
}

static int run_connected(struct sweep *sweep, struct options *options, struct error *error)
{
    size_t limit = 0;
    if (engine_memory_limit(sweep->engine, sweep->group, 0, &limit, error) < 0)
        return -1;
    sweep->heading.is_reduced = sizes_limit(&options->sizes, limit);
    sweep->heading.rows = sizes_count(&options->sizes) * range_size(options->datatypes) *
                          range_size(options->reductions) * range_size(options->roots);
    if (engine_allocate(sweep->engine, sizes_largest(&options->sizes), error) < 0)
        return -1;

    table_heading(&sweep->table, &sweep->heading);
    record_start(&sweep->records, &sweep->heading);
    if (publish(sweep, error) < 0 || measure_all(sweep, error) < 0)
        return -1;
    table_footer(&sweep->table, options, &sweep->totals);
    record_end(&sweep->records, &sweep->totals);
    return publish(sweep, error);
}

static void describe_wrong_values(const struct sweep *sweep, struct error *error)
{
    const struct totals *totals = &sweep->totals;
    int first_rank = totals->first_wrong_process * sweep->engine->slots;
    error_format(error,
                 "%s: %s gave wrong values, first in process %d at %zu bytes; %" PRIu64
                 " in the whole run",
                 sweep->heading.devices[first_rank].host,
                 collective_names[sweep->heading.options->collective], totals->first_wrong_process,
                 totals->first_wrong_bytes, totals->wrong);
}

enum sweep_outcome sweep_run(struct engine *engine, MPI_Comm group, struct options *options,
                             struct error *error)
{
    AUTO_FREE struct device *devices =
        group_gather(group, engine->devices, (size_t)engine->slots * sizeof(*devices));
    struct sweep sweep = {
        .engine = engine,
        .group = group,
        .heading = {.options = options,
                    .library = engine->library,
                    .devices = devices,
                    .ranks = group_size(group) * engine->slots},
    };
    enum sweep_outcome outcome = SWEEP_BROKEN;
    /* After a failure it stays connected: disconnecting would wait for calls that never end. */
    if (engine->operations->connect(engine, group, error) == 0 &&
        run_connected(&sweep, options, error) == 0) {
        engine->operations->disconnect(engine);
        outcome = sweep.totals.wrong ? SWEEP_WRONG_VALUES : SWEEP_PASSED;
    }
    if (outcome == SWEEP_WRONG_VALUES)
        describe_wrong_values(&sweep, error);
    buffer_release(&sweep.table);
    buffer_release(&sweep.records);
    return outcome;
}
