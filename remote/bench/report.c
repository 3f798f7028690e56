#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define RECORD_FORMAT 1

void measurement_set_time(struct measurement *measurement, const struct shape *shape,
                          double time_us)
{
    measurement->time_us = time_us;
    measurement->algbw = time_us > 0 ? (double)shape_bytes(shape) / time_us / 1e3 : 0;
    measurement->busbw =
        measurement->algbw * collective_bus_factor(shape->collective, shape->ranks);
}

void row_release(struct row *row)
{
    free(row->process_time_us);
    free(row->process_wrong);
    *row = (struct row){0};
}

void totals_add(struct totals *totals, const struct row *row)
{
    totals->rows++;
    totals->busbw_sum += row->out_of_place.busbw + row->in_place.busbw;
    for (int process = 0; process < row->processes; process++) {
        if (row->process_wrong[process] && !totals->wrong) {
            totals->first_wrong_process = process;
            totals->first_wrong_bytes = shape_bytes(&row->shape);
        }
        totals->wrong += row->process_wrong[process];
    }
}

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

/* A host's name can be any bytes. Keeping to ASCII keeps the line valid UTF-8. */
static void print_text(struct buffer *out, const char *key, const char *text)
{
    buffer_printf(out, ",\"%s\":\"", key);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            buffer_printf(out, "\\u%04x", *at);
        else
            buffer_append_char(out, (char)*at);
    }
    buffer_append_char(out, '"');
}

static const char *range_name(struct range range, const char *const *names)
{
    return range.first == range.last ? names[range.first] : "all";
}

void record_start(struct buffer *out, const struct heading *heading)
{
    const struct options *options = heading->options;
    buffer_printf(out, "{\"record\":\"start\",\"format\":%d", RECORD_FORMAT);
    print_text(out, "collective", collective_names[options->collective]);
    print_text(out, "backend", backend_names[options->backend]);
    print_text(out, "datatype", range_name(options->datatypes, datatype_names));
    print_text(out, "op",
               collective_reduces(options->collective)
                   ? range_name(options->reductions, reduction_names)
                   : "none");
    buffer_printf(out, ",\"ranks\":%d,\"sizes\":%zu", heading->ranks, heading->rows);
    if (heading->is_reduced)
        buffer_printf(out, ",\"max_bytes_reduced_to\":%zu", options->sizes.max_bytes);
    print_text(out, "library", heading->library);
    buffer_append_text(out, ",\"devices\":[");
    for (int rank = 0; rank < heading->ranks; rank++) {
        buffer_printf(out, "%s{\"rank\":%d,\"process\":%d", rank ? "," : "", rank,
                      rank / options->gpus);
        print_text(out, "host", heading->devices[rank].host);
        print_text(out, "device", heading->devices[rank].name);
        buffer_append_char(out, '}');
    }
    buffer_append_text(out, "]}\n");
}

static void record_measurement(struct buffer *out, const char *key,
                               const struct measurement *measurement)
{
    buffer_printf(out, ",\"%s\":{\"time_us\":%.17g,\"algbw\":%.17g,\"busbw\":%.17g,\"wrong\":", key,
                  measurement->time_us, measurement->algbw, measurement->busbw);
    if (measurement->is_checked)
        buffer_printf(out, "%" PRIu64 "}", measurement->wrong);
    else
        buffer_append_text(out, "null}");
}

void record_row(struct buffer *out, const struct row *row)
{
    const struct shape *shape = &row->shape;
    buffer_printf(out, "{\"record\":\"row\",\"bytes\":%zu,\"count\":%zu", shape_bytes(shape),
                  shape->count);
    print_text(out, "datatype", datatype_names[shape->datatype]);
    print_text(out, "op", shape_reduction_name(shape));
    if (collective_has_root(shape->collective))
        buffer_printf(out, ",\"root\":%d", shape->root);
    record_measurement(out, "out_of_place", &row->out_of_place);
    record_measurement(out, "in_place", &row->in_place);

    buffer_append_text(out, ",\"process_time_us\":[");
    for (int process = 0; process < row->processes; process++)
        buffer_printf(out, "%s%.17g", process ? "," : "", row->process_time_us[process]);
    buffer_append_text(out, "],\"wrong_processes\":[");
    const char *separator = "";
    for (int process = 0; process < row->processes; process++) {
        if (row->process_wrong[process]) {
            buffer_printf(out, "%s%d", separator, process);
            separator = ",";
        }
    }
    buffer_append_text(out, "]}\n");
}

void record_end(struct buffer *out, const struct totals *totals)
{
    buffer_printf(out, "{\"record\":\"end\",\"wrong\":%" PRIu64 "}\n", totals->wrong);
}

void record_ready(struct buffer *out, int process, const struct device *device)
{
    buffer_printf(out, "{\"record\":\"ready\",\"process\":%d", process);
    print_text(out, "host", device->host);
    print_text(out, "bus_id", device->bus_id);
    buffer_printf(out, ",\"memory\":\"%016" PRIx64 "\"}\n", device->memory_id);
}

void record_failure(struct buffer *out, int process, const char *cause)
{
    buffer_printf(out, "{\"record\":\"failure\",\"process\":%d", process);
    print_text(out, "cause", cause);
    buffer_append_text(out, "}\n");
}

void record_group(struct buffer *out, const int *members, int size, const struct reading *reading,
                  const uint64_t *wrong)
{
    buffer_printf(out,
                  "{\"record\":\"group\",\"process\":%d,\"ranks\":%d,\"bytes\":%zu,"
                  "\"busbw\":%.6g,\"spread\":%.4g",
                  members[0], size, reading->bytes, reading->busbw, reading->spread);
    if (reading->direction_count == READING_DIRECTIONS)
        buffer_printf(out, ",\"directions\":[%.6g,%.6g]", reading->directions[0],
                      reading->directions[1]);
    buffer_append_text(out, ",\"wrong_processes\":[");
    const char *separator = "";
    for (int i = 0; i < size; i++) {
        if (wrong[i]) {
            buffer_printf(out, "%s%d", separator, members[i]);
            separator = ",";
        }
    }
    buffer_append_text(out, "]}\n");
}
