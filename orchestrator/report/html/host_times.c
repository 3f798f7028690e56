/* Each host's time: that of its slowest rank, at the largest size. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "model/percentile.h"
#include "parts.h"

enum {
    MOST_LISTED = 8,
    SLOWEST_LISTED = 5,
    WIDTH = 1024,
    LEFT = 62,
    TOP = 14,
    BOTTOM = 124,
};

struct host_time {
    const char *host;
    double time_us;
};

struct host_times {
    struct host_time *items;
    size_t count;
    double median;
    double longest;
};

static struct host_times times_of(const struct result *result)
{
    struct host_times times = {0};
    for (size_t i = 0; i < result->process_time_count; i++) {
        const char *host = result->process_hosts.items[i];
        if (!times.count || strcmp(times.items[times.count - 1].host, host) != 0)
            APPEND(times.items, times.count)->host = host;
        struct host_time *last = &times.items[times.count - 1];
        last->time_us = fmax(last->time_us, result->process_time_us[i]);
    }
    AUTO_FREE double *figures = xcalloc(times.count, sizeof(*figures));
    for (size_t i = 0; i < times.count; i++)
        figures[i] = times.items[i].time_us;
    times.median = percentile_of(figures, times.count, 50);
    times.longest = percentile_of(figures, times.count, 100);
    return times;
}

static void put_table(struct buffer *out, const struct host_times *times, size_t count)
{
    markup(out, "<table><thead><tr><th>Host<th>Time (µs)<th>Against the median<th><tbody>\n");
    for (size_t i = 0; i < count; i++) {
        double time_us = times->items[i].time_us;
        markup(out, "<tr><td>{}<td>{}", times->items[i].host, figure_text(time_us, 1).text);
        markup(out, "<td>{}", change_text(time_us / times->median - 1).text);
        html_bar(out, time_us / times->longest, time_us > times->median * SLOW_TIME_RATIO);
    }
    markup(out, "</table>\n");
}

static void put_columns(struct buffer *out, const struct host_times *times)
{
    double width = (double)(WIDTH - LEFT) / (double)times->count;
    double scale = (BOTTOM - TOP) / times->longest;
    buffer_printf(out, "<svg role=\"img\" aria-label=\"Each host's time\" viewBox=\"0 0 %d %d\">",
                  WIDTH, BOTTOM + 20);
    for (size_t i = 0; i < times->count; i++) {
        double time_us = times->items[i].time_us;
        buffer_printf(
            out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\" fill=\"%s\">",
            LEFT + (double)i * width, BOTTOM - time_us * scale, width * 0.8, time_us * scale,
            time_us > times->median * SLOW_TIME_RATIO ? "#b42318" : "#8fb0e0");
        markup(out, "<title>{}: {}</title></rect>\n", times->items[i].host,
               duration_text(time_us).text);
    }
    buffer_printf(out,
                  "<g text-anchor=\"end\"><text x=\"%d\" y=\"%.1f\">%s</text><text x=\"%d\" "
                  "y=\"%d\">0</text><text x=\"%d\" y=\"%d\">",
                  LEFT - 8, BOTTOM - times->median * scale + 4, duration_text(times->median).text,
                  LEFT - 8, BOTTOM, WIDTH, BOTTOM + 15);
    markup(out, "{}</text></g>", times->items[times->count - 1].host);
    buffer_printf(out, "<text x=\"%d\" y=\"%d\">", LEFT, BOTTOM + 15);
    markup(out, "{}</text></svg>\n", times->items[0].host);
}

static int compare_slowest_first(const void *left, const void *right)
{
    double difference =
        ((const struct host_time *)right)->time_us - ((const struct host_time *)left)->time_us;
    return (difference > 0) - (difference < 0);
}

void html_host_times(struct buffer *out, const struct result *result)
{
    if (!result_slowest(result, &(struct slowest_process){0}))
        return;
    struct host_times times = times_of(result);
    markup(out, "<div class=\"host-times\"><h3>Each host's time at {}</h3>",
           size_to_text(result->rows[result->row_count - 1].bytes).text);
    if (times.count > MOST_LISTED) {
        put_columns(out, &times);
        qsort(times.items, times.count, sizeof(*times.items), compare_slowest_first);
        put_table(out, &times, SLOWEST_LISTED);
        buffer_printf(out, "<details><summary>All %zu hosts, slowest first</summary>", times.count);
    }
    put_table(out, &times, times.count);
    markup(out, times.count > MOST_LISTED ? "</details>" : "");
    markup(out, "<p class=\"key\">Ranks wait for each other, so one slow host can lengthen every "
                "time: equal times do not clear a host.</p></div>\n");
    free(times.items);
}
