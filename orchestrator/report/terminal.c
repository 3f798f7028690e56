#include "report/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/units.h"
#include "config/hostlist.h"
#include "report/console.h"

static const char *medium(const struct result *result)
{
    return result->backend == BACKEND_HOST ? "host backend: CPU memory over MPI, not NCCL" : "NCCL";
}

/* Enough decimals for three figures, since a slow network is far below 1 GB/s. */
static int decimals(double bandwidth)
{
    return bandwidth >= 1 ? 2 : bandwidth >= 0.1 ? 3 : 4;
}

void terminal_table_heading(const struct result *result)
{
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n%s: %s of %s, %d rank%s on %zu host%s (%s)\n",
                  result->name, collective_names[result->collective],
                  datatype_names[result->datatype], result->ranks, plural((uint64_t)result->ranks),
                  result->hosts.count, plural(result->hosts.count),
                  result->backend == BACKEND_HOST ? medium(result) : result->library);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %28s %34s\n", "", "out of place", "in place");
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %11s %8s %8s %6s %11s %8s %8s %6s\n", "size",
                  "time (us)", "algbw", "busbw", "wrong", "time (us)", "algbw", "busbw", "wrong");
}

static void format_cell(struct buffer *line, const struct cell *cell)
{
    buffer_printf(line, " %11.1f %8.*f %8.*f", cell->time_us, decimals(cell->algbw), cell->algbw,
                  decimals(cell->busbw), cell->busbw);
    if (cell->wrong < 0)
        buffer_printf(line, " %6s", "N/A");
    else
        buffer_printf(line, " %6" PRId64, cell->wrong);
}

void terminal_table_row(const struct row *row)
{
    struct buffer line = {0};
    format_cell(&line, &row->out_of_place);
    format_cell(&line, &row->in_place);
    bool is_wrong = row->out_of_place.wrong > 0 || row->in_place.wrong > 0;
    console_print(STDOUT_FILENO, is_wrong ? STYLE_BAD : STYLE_PLAIN, "%10s%s\n",
                  size_to_text(row->bytes).text, line.data);
    buffer_release(&line);
}

void terminal_summary(const struct result *result)
{
    struct slowest_process slowest;
    if (result_slowest(result, &slowest))
        console_print(STDOUT_FILENO, STYLE_PLAIN,
                      "slowest rank: %d on %s, %.1f%% above the median at the largest size\n",
                      slowest.process, result->process_hosts.items[slowest.process],
                      (slowest.time_us / slowest.median_us - 1) * 100);

    const struct row *peak = result_peak(result);
    int64_t wrong = result_wrong_values(result);
    struct buffer verdict = {0};
    buffer_append_text(&verdict, result->complete ? "" : "did not finish; ");
    if (peak)
        buffer_printf(&verdict, "peak busbw %.*f GB/s at %s, ", decimals(peak->out_of_place.busbw),
                      peak->out_of_place.busbw, size_to_text(peak->bytes).text);
    if (wrong > 0)
        buffer_printf(&verdict, "%" PRId64 " wrong value%s", wrong, plural((uint64_t)wrong));
    else
        buffer_append_text(&verdict, !peak   ? "nothing measured"
                                     : wrong ? "values not checked"
                                             : "no wrong values");
    console_print(STDOUT_FILENO, result->passed ? STYLE_GOOD : STYLE_BAD, "%s",
                  result->passed ? "PASS" : "FAIL");
    console_print(STDOUT_FILENO, STYLE_PLAIN, " %s: %s (%s)\n", result->name, verdict.data,
                  result->backend == BACKEND_HOST ? "host backend" : "NCCL");
    buffer_release(&verdict);
}

static void print_finding(const struct finding *finding)
{
    char *hosts = hostlist_fold(&finding->hosts);
    console_print(STDERR_FILENO, finding->severity == SEVERITY_ERROR ? STYLE_BAD : STYLE_WARNING,
                  "%s:", severity_name(finding->severity));
    console_print(STDERR_FILENO, STYLE_PLAIN, " %s%s%s%s%s [%s]\n", hosts, *hosts ? ": " : "",
                  finding->message, *finding->fix ? "; " : "", finding->fix, finding->id);
    free(hosts);
}

void terminal_findings(const struct findings *findings)
{
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (size_t i = 0; i < findings->count; i++)
            if (findings->items[i].severity == severity)
                print_finding(&findings->items[i]);
}
