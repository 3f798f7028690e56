#include "table.h"

#include <inttypes.h>
#include <stdio.h>

static void print_settings(struct buffer *out, const struct options *options)
{
    const struct size_sweep *sizes = &options->sizes;
    bool multiplies = sizes->factor > 1;
    buffer_printf(out,
                  "# nThread 1 nGpus %d minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d "
                  "iters: %d agg iters: 1 validation: %d graph: 0\n",
                  options->gpus, sizes->min_bytes, sizes->max_bytes,
                  multiplies ? sizes->factor : sizes->step_bytes, multiplies ? "factor" : "bytes",
                  options->warmups, options->iterations, options->checks);
}

static void print_columns(struct buffer *out)
{
    buffer_printf(out, "#%74s%31s\n", "out-of-place", "in-place");
    buffer_printf(out, "#%11s  %12s  %8s  %6s  %6s", "size", "count", "type", "redop", "root");
    for (int half = 0; half < 2; half++)
        buffer_printf(out, "  %7s  %6s  %6s  %6s", "time", "algbw", "busbw", "#wrong");
    buffer_printf(out, "\n#%11s  %12s%26s", "(B)", "(elements)", "");
    buffer_printf(out, "  %7s  %6s  %6s%8s", "(us)", "(GB/s)", "(GB/s)", "");
    buffer_printf(out, "  %7s  %6s  %6s\n", "(us)", "(GB/s)", "(GB/s)");
}

void table_heading(struct buffer *out, const struct heading *heading)
{
    const struct options *options = heading->options;
    if (options->backend == BACKEND_HOST)
        buffer_printf(out, "# nccl-bench on HOST MEMORY through %s: no GPU and no NCCL took part\n",
                      heading->library);
    else
        buffer_printf(out, "# nccl-bench on GPU memory through %s\n", heading->library);
    buffer_printf(out, "# Collective test starting: %s\n", collective_names[options->collective]);
    print_settings(out, options);
    buffer_append_text(out, "#\n# Using devices\n");
    for (int rank = 0; rank < heading->ranks; rank++) {
        const struct device *device = &heading->devices[rank];
        buffer_printf(out, "#  Rank %2d Group  0 Pid %6d on %10s device %2d [%s] %s\n", rank,
                      device->pid, device->host, device->index,
                      *device->bus_id ? device->bus_id : "cpu", device->name);
    }
    if (heading->is_reduced)
        buffer_printf(out, "#\n# Reducing maxBytes to %zu due to memory limitation\n",
                      options->sizes.max_bytes);
    buffer_append_text(out, "#\n");
    print_columns(out);
}

/* Gives up decimals to keep the column's width, and the width rather than whole digits. */
static void print_number(struct buffer *out, double value, int width, int decimals)
{
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    buffer_printf(out, "  %*.*f", width, decimals, value);
}

/* Two decimals would show a 200 Mbit/s link as 0.02 or 0.03. */
static void print_bandwidth(struct buffer *out, double value)
{
    print_number(out, value, 6, value < 1 ? 4 : 2);
}

static void print_measurement(struct buffer *out, const struct measurement *measurement)
{
    print_number(out, measurement->time_us, 7, 2);
    print_bandwidth(out, measurement->algbw);
    print_bandwidth(out, measurement->busbw);
    if (measurement->is_checked)
        buffer_printf(out, "  %6" PRIu64, measurement->wrong);
    else
        buffer_printf(out, "  %6s", "N/A");
}

void table_row(struct buffer *out, const struct row *row)
{
    const struct shape *shape = &row->shape;
    buffer_printf(out, "%12zu  %12zu  %8s  %6s  %6d", shape_bytes(shape), shape->count,
                  datatype_names[shape->datatype], shape_reduction_name(shape),
                  collective_has_root(shape->collective) ? shape->root : -1);
    print_measurement(out, &row->out_of_place);
    print_measurement(out, &row->in_place);
    buffer_append_char(out, '\n');
}

void table_footer(struct buffer *out, const struct options *options, const struct totals *totals)
{
    buffer_printf(out, "# Out of bounds values : %" PRIu64 " %s\n", totals->wrong,
                  totals->wrong ? "FAILED" : "OK");
    buffer_printf(out, "# Avg bus bandwidth    : %g\n",
                  totals->busbw_sum / (2 * (double)totals->rows));
    buffer_printf(out, "#\n# Collective test concluded: %s\n#\n",
                  collective_names[options->collective]);
}
