/* Clocks and temperature over a burn-in, with the GPUs that failed drawn over the others. */
#include <math.h>
#include <string.h>

#include "analysis/acceptance.h"
#include "parts.h"

enum {
    WIDTH = 506,
    HEIGHT = 230,
    LEFT = 54,
    RIGHT = WIDTH - 26,
    TOP = 14,
    BOTTOM = HEIGHT - 26,
    MOST_HEALTHY = 24,
    MOST_FAILED = 16,
    MOST_NAMED = 4,
};

#define HEALTHY_COLOUR "#8fb0dd"
#define FAILED_COLOUR "#b42318"

struct line {
    const json_t *gpu;
    bool has_failed;
};

struct chart {
    const char *key;
    struct line lines[MOST_HEALTHY + MOST_FAILED];
    size_t count;
    double seconds, second_step;
    double bottom, top, step;
};

static const json_t *series_of(const json_t *gpu, const char *key)
{
    return json_object_get(json_object_get(gpu, "samples"), key);
}

static double sample_at(const json_t *gpu, const char *key, size_t index)
{
    const json_t *value = json_array_get(series_of(gpu, key), index);
    double figure = json_number_value(value);
    return json_is_number(value) && figure >= 0 && figure < 1e9 ? figure : NAN;
}

/* Of many healthy ones, a few from all over the cluster. */
static void choose_lines(struct chart *chart, const json_t *gpus, const json_t *machine)
{
    size_t stride = json_array_size(gpus) / MOST_HEALTHY + 1;
    for (size_t i = 0, seen = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (strcmp(member_text(gpu, "verdict"), "pass") == 0 && seen++ % stride == 0)
            chart->lines[chart->count++] = (struct line){gpu, false};
    }
    for (size_t i = 0, failed = 0; i < json_array_size(gpus) && failed < MOST_FAILED; i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (machine ? gpu_is_in_case(gpu, machine)
                    : strcmp(member_text(gpu, "verdict"), "fail") == 0) {
            chart->lines[chart->count++] = (struct line){gpu, true};
            failed++;
        }
    }
}

static bool choose_scales(struct chart *chart)
{
    double lowest = NAN;
    double highest = NAN;
    for (const struct line *line = chart->lines; line < chart->lines + chart->count; line++) {
        for (size_t i = 0; i < json_array_size(series_of(line->gpu, chart->key)); i++) {
            lowest = fmin(lowest, sample_at(line->gpu, chart->key, i));
            highest = fmax(highest, sample_at(line->gpu, chart->key, i));
            chart->seconds = fmax(chart->seconds, sample_at(line->gpu, "seconds", i));
        }
    }
    if (!(highest > 0) || chart->seconds <= 0)
        return false;
    /* An axis that spanned only the figures would make a wobble look like a fall. */
    lowest = fmin(lowest, highest / 2);
    chart->step = html_round_step((highest - lowest) / 5);
    chart->bottom = floor(lowest / chart->step) * chart->step;
    chart->top = (floor(highest / chart->step) + 1) * chart->step;
    chart->second_step = html_round_step(chart->seconds / 6);
    return true;
}

static double x_of(const struct chart *chart, double seconds)
{
    return LEFT + seconds / chart->seconds * (RIGHT - LEFT);
}

static double y_of(const struct chart *chart, double value)
{
    return BOTTOM - (value - chart->bottom) / (chart->top - chart->bottom) * (BOTTOM - TOP);
}

static void put_axes(struct buffer *out, const struct chart *chart)
{
    for (int i = 0; i <= lround((chart->top - chart->bottom) / chart->step); i++) {
        double value = chart->bottom + i * chart->step;
        buffer_printf(out,
                      "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                      "text-anchor=\"end\">%g</text>",
                      LEFT, y_of(chart, value), RIGHT, LEFT - 8, y_of(chart, value) + 4, value);
    }
    for (int i = 0; i <= (int)(chart->seconds / chart->second_step); i++)
        buffer_printf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g s</text>",
                      x_of(chart, i * chart->second_step), BOTTOM + 18, i * chart->second_step);
}

static char *name_of(const json_t *gpu)
{
    return xformat("%s GPU %.0f", member_text(gpu, "host"), member_figure(gpu, "index"));
}

static void put_line(struct buffer *out, const struct chart *chart, const struct line *line)
{
    buffer_printf(out, "<path class=\"series\" style=\"stroke:%s;stroke-width:%s\" d=\"",
                  line->has_failed ? FAILED_COLOUR : HEALTHY_COLOUR,
                  line->has_failed ? "2.2" : "1.3");
    char command = 'M';
    for (size_t i = 0; i < json_array_size(series_of(line->gpu, chart->key)); i++) {
        double x = x_of(chart, sample_at(line->gpu, "seconds", i));
        double y = y_of(chart, sample_at(line->gpu, chart->key, i));
        if (!isnan(x + y))
            buffer_printf(out, "%c%.1f %.1f", command, x, y);
        command = isnan(x + y) ? 'M' : 'L';
    }
    AUTO_FREE char *name = name_of(line->gpu);
    markup(out, "\"><title>{}</title></path>\n", name);
}

static void put_key(struct buffer *out, const struct chart *chart)
{
    AUTO(string_list) failed = {0};
    for (size_t i = 0; i < chart->count; i++)
        if (chart->lines[i].has_failed)
            string_list_adopt(&failed, name_of(chart->lines[i].gpu));
    AUTO_FREE char *names =
        failed.count > MOST_NAMED ? xstrdup("GPUs that failed") : string_list_join(&failed, ", ");
    markup(out, "<div class=\"key\">");
    if (failed.count)
        markup(out, "<i style=\"background:" FAILED_COLOUR "\"></i>{}", names);
    if (failed.count < chart->count)
        markup(out, "<i style=\"background:" HEALTHY_COLOUR "\"></i>healthy GPUs");
    markup(out, "</div>");
}

void html_gpu_charts(struct buffer *out, const json_t *gpus, const json_t *machine)
{
    static const char *const topics[][2] = {{"mhz", "Clock under load (MHz)"},
                                            {"celsius", "Temperature (°C)"}};
    markup(out, "<div class=\"charts\">");
    for (size_t topic = 0; topic < COUNT_OF(topics); topic++) {
        struct chart chart = {.key = topics[topic][0]};
        choose_lines(&chart, gpus, machine);
        if (!choose_scales(&chart))
            continue;
        buffer_printf(out,
                      "<figure class=\"%s\"><figcaption>%s</figcaption><svg role=\"img\" "
                      "aria-label=\"%s\" viewBox=\"0 0 %d %d\">\n",
                      chart.key, topics[topic][1], topics[topic][1], WIDTH, HEIGHT);
        put_axes(out, &chart);
        for (size_t i = 0; i < chart.count; i++)
            put_line(out, &chart, &chart.lines[i]);
        markup(out, "</svg>");
        put_key(out, &chart);
        markup(out, "</figure>\n");
    }
    markup(out, "</div>\n");
}
