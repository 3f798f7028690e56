/* Line charts against size, as inline SVG; and the bars in tables. */
#include <math.h>
#include <string.h>

#include "common/units.h"
#include "parts.h"

enum {
    WIDTH = 506,
    HEIGHT = 270,
    LEFT = 54,
    RIGHT = WIDTH - 26,
    TOP = 22,
    BOTTOM = HEIGHT - 26,
    MOST_POINTS = 400,
    MOST_DOTS = 48,
};

static const char *const colours[] = {"#1f5fbf", "#e08a1e", "#7a4cc2",
                                      "#0f9b9b", "#c2417a", "#6b7280"};

struct series {
    const char *variant;
    bool is_in_place;
};

struct plot {
    const struct result *result;
    bool is_latency; /* on a logarithmic axis */
    struct rate_unit unit;
    struct series series[COUNT_OF(colours)];
    size_t series_count;
    double left, right; /* log2 of bytes */
    double bottom, top, step;
};

/* The height of the row on the plot's scale, or NAN where it has no point. */
static double height_of(const struct plot *plot, const struct series *series, const struct row *row)
{
    const struct cell *cell = series->is_in_place ? &row->in_place : &row->out_of_place;
    double value = plot->is_latency ? log10(cell->time_us) : cell->busbw;
    return row->bytes && strcmp(row->variant, series->variant) == 0 && fabs(value) < 1e12 ? value
                                                                                          : NAN;
}

static double x_of(const struct plot *plot, double power)
{
    return LEFT + (power - plot->left) / (plot->right - plot->left) * (RIGHT - LEFT);
}

static double y_of(const struct plot *plot, double value)
{
    return BOTTOM - (value - plot->bottom) / (plot->top - plot->bottom) * (BOTTOM - TOP);
}

/* A line for each variant of a table that has them; else out of place and in place. */
static void choose_series(struct plot *plot)
{
    bool has_in_place = false;
    for (size_t i = 0; i < plot->result->row_count; i++) {
        const struct row *row = &plot->result->rows[i];
        size_t known = 0;
        while (known < plot->series_count && strcmp(plot->series[known].variant, row->variant) != 0)
            known++;
        if (known == plot->series_count && known < COUNT_OF(colours))
            plot->series[plot->series_count++].variant = row->variant;
        has_in_place |= !isnan(row->in_place.busbw);
    }
    if (plot->series_count == 1 && has_in_place)
        plot->series[plot->series_count++] = (struct series){plot->series[0].variant, true};
}

double html_round_step(double rough)
{
    double unit = pow(10, floor(log10(rough)));
    return unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
}

static bool choose_scales(struct plot *plot)
{
    plot->left = plot->right = plot->bottom = plot->top = NAN;
    for (size_t i = 0; i < plot->result->row_count * plot->series_count; i++) {
        const struct row *row = &plot->result->rows[i / plot->series_count];
        double value = height_of(plot, &plot->series[i % plot->series_count], row);
        if (isnan(value))
            continue;
        plot->left = fmin(plot->left, floor(log2((double)row->bytes)));
        plot->right = fmax(plot->right, ceil(log2((double)row->bytes)));
        plot->bottom = fmin(plot->bottom, value);
        plot->top = fmax(plot->top, value);
    }
    if (isnan(plot->top))
        return false;
    if (plot->left == plot->right) {
        plot->left = fmax(plot->left - 1, 0);
        plot->right++;
    }
    if (!plot->is_latency)
        plot->top = fmax(fmax(plot->top, fmin(plot->result->expected_busbw, 1e12)), 1e-4);
    plot->step = plot->is_latency ? 1 : html_round_step(plot->top / 6);
    plot->bottom = plot->is_latency ? floor(plot->bottom) : 0;
    plot->top = (floor(plot->top / plot->step) + 1) * plot->step;
    return true;
}

static void put_axes(struct buffer *out, const struct plot *plot)
{
    for (int i = 0; i <= lround((plot->top - plot->bottom) / plot->step); i++) {
        double value = plot->bottom + i * plot->step;
        double y = y_of(plot, value);
        AUTO_FREE char *label = plot->is_latency ? xstrdup(duration_text(pow(10, value)).text)
                                                 : xformat("%g", value * plot->unit.per_gigabyte);
        buffer_printf(out,
                      "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                      "text-anchor=\"end\">%s</text>",
                      LEFT, y, RIGHT, LEFT - 8, y + 4, label);
    }
    int step = (int)ceil((plot->right - plot->left) / 6);
    for (int power = (int)fmin(plot->right, 63); power >= (int)plot->left; power -= step) {
        double x = x_of(plot, power);
        buffer_printf(out,
                      "<path class=\"grid\" d=\"M%.1f %dv5\"/><text x=\"%.1f\" y=\"%d\" "
                      "text-anchor=\"middle\">%s</text>",
                      x, BOTTOM, x, BOTTOM + 18, size_to_text(UINT64_C(1) << power).text);
    }
}

static void put_series(struct buffer *out, const struct plot *plot, size_t index)
{
    const struct result *result = plot->result;
    const struct series *series = &plot->series[index];
    AUTO(buffer) dots = {0};
    uint64_t previous = UINT64_MAX;
    buffer_printf(out, "<path class=\"series\" stroke=\"%s\" d=\"", colours[index]);
    for (size_t i = 0; i < result->row_count; i += result->row_count / MOST_POINTS + 1) {
        const struct row *row = &result->rows[i];
        double value = height_of(plot, series, row);
        if (isnan(value))
            continue;
        double x = x_of(plot, log2((double)row->bytes));
        double y = y_of(plot, value);
        buffer_printf(out, "%c%.1f %.1f", row->bytes > previous ? 'L' : 'M', x, y);
        if (result->row_count <= MOST_DOTS || row->bytes <= previous)
            buffer_printf(
                &dots,
                "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.6\"><title>%s: %s%s%s</title></circle>", x,
                y, size_to_text(row->bytes).text,
                (plot->is_latency ? duration_text(pow(10, value)) : rate_in(plot->unit, value))
                    .text,
                plot->is_latency ? "" : " ", plot->is_latency ? "" : plot->unit.name);
        previous = row->bytes;
    }
    buffer_printf(out, "\"/><g fill=\"%s\">%s</g>\n", colours[index], buffer_text(&dots));
}

static void put_ceiling(struct buffer *out, const struct plot *plot)
{
    const struct result *result = plot->result;
    double y = y_of(plot, result->expected_busbw);
    buffer_printf(
        out, "<path class=\"ceiling\" d=\"M%d %.1fH%d\"/><text class=\"good\" x=\"%d\" y=\"%.1f\">",
        LEFT, y, RIGHT, LEFT + 4, y - 6);
    markup(out, "expected: {} {}{}{}</text>", rate_in(plot->unit, result->expected_busbw).text,
           plot->unit.name, result->expected_from ? " from " : "", result->expected_from);
}

static void put_chart(struct buffer *out, const struct result *result, bool is_latency)
{
    const struct row *peak = result_peak(result);
    struct plot plot = {result, is_latency,
                        .unit = rate_unit_for(peak ? peak->out_of_place.busbw : 0)};
    AUTO_FREE char *title = is_latency ? xstrdup("Latency: the time of one call")
                                       : xformat("Bus bandwidth (%s)", plot.unit.name);
    choose_series(&plot);
    if (!choose_scales(&plot))
        return;
    buffer_printf(out,
                  "<figure class=\"%s\"><figcaption>%s</figcaption><svg role=\"img\" "
                  "aria-label=\"%s\" viewBox=\"0 0 %d %d\">\n",
                  is_latency ? "latency" : "bandwidth", title, title, WIDTH, HEIGHT);
    put_axes(out, &plot);
    if (!is_latency && result->expected_busbw > 0)
        put_ceiling(out, &plot);
    for (size_t i = plot.series_count; i-- > 0;)
        put_series(out, &plot, i);
    markup(out, "</svg><div class=\"key\">");
    for (size_t i = 0; i < plot.series_count; i++) {
        const struct series *series = &plot.series[i];
        markup(out, "<i style=\"background:{}\"></i>{}", colours[i],
               series->is_in_place ? "in place"
               : *series->variant  ? series->variant
                                   : "out of place");
    }
    markup(out, "</div></figure>\n");
}

void html_charts(struct buffer *out, const struct result *result)
{
    markup(out, "<div class=\"charts\">");
    put_chart(out, result, false);
    put_chart(out, result, true);
    markup(out, "</div>\n");
}

void html_bar(struct buffer *out, double share, bool is_bad)
{
    buffer_printf(out, "<td class=\"bar\"><i%s style=\"width:%.1f%%\"></i></td>",
                  is_bad ? " class=\"fail\"" : "", fmin(fmax(share, 0), 1) * 100);
}
