#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "common/units.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/terminal.h"

enum {
    MOST_TABLES = 8 /* each_host makes a series for each host */
};

static void print_spread(const char *label, const json_t *busbw, const json_t *time_us,
                         const char *variant)
{
    static const char *const points[] = {"min", "p5", "p50", "p95", "max"};
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%10s", label);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %8s",
                      bandwidth_text(member_figure(busbw, points[i])).text);
    if (time_us)
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %11s %11s",
                      figure_text(member_figure(time_us, "p50"), 1).text,
                      figure_text(member_figure(time_us, "p99"), 1).text);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s%s\n", *variant ? "  " : "", variant);
}

static void print_table(const json_t *series, const char *hosts)
{
    const json_t *rows = json_object_get(series, "rows");
    if (!json_array_size(rows))
        return;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n%s on %s: percentiles, out of place\n",
                  member_text(series, "name"), hosts);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %44s %23s\n", "", "busbw (GB/s)", "time (us)");
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %8s %8s %8s %8s %8s %11s %11s\n", "size", "min",
                  "p5", "p50", "p95", "max", "p50", "p99");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        print_spread(size_to_text((uint64_t)member_figure(row, "bytes")).text,
                     json_object_get(row, "busbw"), json_object_get(row, "time_us"),
                     member_text(row, "variant"));
    }
    print_spread("peak", json_object_get(series, "peak_busbw"), NULL, "");
    console_print(STDOUT_FILENO, STYLE_PLAIN, "slowest repeat: %s\n",
                  member_text(series, "slowest_id"));
}

void terminal_soak(json_t *soak)
{
    size_t i;
    json_t *series;
    json_array_foreach (soak, i, series) {
        char *hosts = member_hosts(series, "hosts");
        char *outcome = describe_soak(series);
        bool passed = member_figure(series, "failed") == 0;
        if (json_array_size(soak) <= MOST_TABLES)
            print_table(series, hosts);
        terminal_outcome(STDOUT_FILENO, passed ? OUTCOME_PASS : OUTCOME_FAIL);
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %s on %s: %s\n", member_text(series, "name"),
                      hosts, outcome);
        free(outcome);
        free(hosts);
    }
}
