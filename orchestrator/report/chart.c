#include "chart.h"

#include <math.h>
#include <string.h>

#include "common/buffer.h"
#include "common/units.h"
#include "model/wording.h"

enum {
    HEIGHT = 6,
    WIDTH = 56,
    WIDEST_BAR = 5,
    FEWEST_SIZES = 3,
    EIGHTHS = 8,
};

struct bars {
    double busbw[WIDTH];
    size_t count;
    uint64_t smallest;
    uint64_t largest;
};

/* The first sweep of a table that repeats; in a long one, a bar is the lowest of its sizes. */
static struct bars bars_of(const struct result *result)
{
    const struct row *rows = result->rows;
    size_t sizes = 0;
    while (sizes < result->row_count && (!sizes || rows[sizes].bytes > rows[sizes - 1].bytes))
        sizes++;
    struct bars bars = {0};
    size_t step = (sizes + WIDTH - 1) / WIDTH;
    for (size_t i = 0; i < sizes; i++) {
        double busbw = rows[i].out_of_place.busbw;
        bars.busbw[i / step] = i % step ? fmin(bars.busbw[i / step], busbw) : busbw;
        bars.count = i / step + 1;
        bars.smallest = rows[0].bytes;
        bars.largest = rows[i].bytes;
    }
    return bars;
}

static void draw_line(struct buffer *out, const struct bars *bars, size_t width, double top,
                      int line, const char *empty)
{
    static const char *const blocks[] = {"", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (size_t column = 0; column < bars->count * width; column++) {
        double eighths = round(bars->busbw[column / width] / top * HEIGHT * EIGHTHS);
        int filled = (int)fmin(fmax(eighths - line * EIGHTHS, 0), EIGHTHS);
        bool is_gap = width > 1 && column % width == width - 1;
        buffer_append_text(out, filled && !is_gap ? blocks[filled] : empty);
    }
}

char *chart_of_bandwidth(const struct result *result)
{
    struct bars bars = bars_of(result);
    double peak = bars.count ? result_peak(result)->out_of_place.busbw : 0;
    if (bars.count < FEWEST_SIZES || !(peak > 0))
        return xstrdup("");
    /* A ceiling far above the bars would flatten them. */
    bool has_ceiling = result->expected_busbw >= peak && result->expected_busbw <= 3 * peak;
    double top = has_ceiling ? result->expected_busbw : peak;
    size_t width = WIDTH / bars.count < WIDEST_BAR ? WIDTH / bars.count : WIDEST_BAR;
    struct buffer out = {0};
    buffer_printf(&out, "\n%10s\n", "busbw GB/s");
    for (int line = HEIGHT - 1; line >= 0; line--) {
        bool is_top = line == HEIGHT - 1;
        buffer_printf(&out, "%10s │", is_top ? bandwidth_text(top).text : line ? "" : "0");
        draw_line(&out, &bars, width, top, line, is_top && has_ceiling ? "‾" : " ");
        buffer_append_text(&out, is_top && has_ceiling ? " expected\n" : "\n");
    }
    struct size_text first = size_to_text(bars.smallest);
    int rest = (int)(bars.count * width) - (int)strlen(first.text) - 2;
    buffer_printf(&out, "%12s%s %*s\n\n", "", first.text, rest > 0 ? rest : 0,
                  size_to_text(bars.largest).text);
    return buffer_take(&out);
}
