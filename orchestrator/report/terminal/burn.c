/* Burn-in's GPUs: a table for each model, which in a large cluster leaves out those that passed. */
#include "report/burn.h"

#include <math.h>
#include <string.h>

#include "common/untrusted.h"
#include "model/percentile.h"
#include "text.h"

enum {
    MOST_ROWS = 16,
    MAX_NAME = 40,
};

static const struct column {
    const char *key;
    const char *heading;
    const char *unit;
    int width;
    double whole_from; /* a smaller figure gets a decimal */
} columns[] = {
    {"tflops", "tensor", "TFLOPS", 7, 100}, {"fp32_tflops", "FP32", "", 6, 100},
    {"fp64_tflops", "FP64", "", 6, 100},    {"memory_gbps", "memory", "GB/s", 7, 100},
    {"h2d_gbps", "h2d", "", 5, 100},        {"d2h_gbps", "d2h", "", 5, 100},
    {"peer_gbps", "peer", "", 5, 100},      {"max_celsius", "peak", "C", 5, 0},
    {"max_watts", "", "W", 5, 0},           {"wrong", "wrong", "", 6, 0},
};

static void print_figure(const struct column *column, double figure)
{
    SAY(" %*s", column->width - 1, figure_text(figure, figure < column->whole_from).text);
}

static char *name_of(const json_t *gpu)
{
    AUTO_FREE char *host = untrusted_to_line(member_text(gpu, "host"), MAX_NAME);
    return xformat("%s:%.0f", host, member_figure(gpu, "index"));
}

static enum outcome outcome_of(const json_t *gpu)
{
    const char *verdict = member_text(gpu, "verdict");
    return strcmp(verdict, "pass") == 0   ? OUTCOME_PASS
           : strcmp(verdict, "fail") == 0 ? OUTCOME_FAIL
                                          : OUTCOME_INCONCLUSIVE;
}

static void print_row(const json_t *gpu, int width)
{
    AUTO_FREE char *name = name_of(gpu);
    SAY("%-*s", width, name);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        print_figure(&columns[i], member_figure(gpu, columns[i].key));
    console_print(STDOUT_FILENO, outcome_style(outcome_of(gpu)), "  %s",
                  outcome_label(outcome_of(gpu)));
    SAY("\n");
}

static void print_percentile(const json_t *gpus, const char *label, double percent, int width)
{
    AUTO_FREE double *figures = xcalloc(json_array_size(gpus), sizeof(*figures));
    SAY("%-*s", width, label);
    for (size_t column = 0; column < COUNT_OF(columns); column++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(gpus); i++) {
            figures[count] = member_figure(json_array_get(gpus, i), columns[column].key);
            if (!isnan(figures[count]))
                count++;
        }
        print_figure(&columns[column], percentile_of(figures, count, percent));
    }
    SAY("\n");
}

static void print_heading(int width)
{
    for (int line = 0; line < 2; line++) {
        AUTO(buffer) text = {0};
        buffer_printf(&text, "%-*s", width, line ? "" : "GPU");
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            buffer_printf(&text, "%*s", columns[i].width,
                          line ? columns[i].unit : columns[i].heading);
        while (text.data[text.size - 1] == ' ')
            buffer_truncate(&text, text.size - 1);
        console_print(STDOUT_FILENO, STYLE_FAINT, "%s\n", text.data);
    }
}

static void print_model(const char *model, const json_t *gpus)
{
    size_t count = json_array_size(gpus);
    int width = (int)strlen("highest");
    size_t i;
    json_t *gpu;
    json_array_foreach (gpus, i, gpu) {
        AUTO_FREE char *name = name_of(gpu);
        width = (int)strlen(name) > width ? (int)strlen(name) : width;
    }
    print_gap(STDOUT_FILENO);
    print_line(STYLE_PLAIN, "%zu × %s", count, *model ? model : "unknown GPU");
    print_heading(width);
    json_array_foreach (gpus, i, gpu)
        if (count <= MOST_ROWS || outcome_of(gpu) != OUTCOME_PASS)
            print_row(gpu, width);
    if (count > MOST_ROWS) {
        print_percentile(gpus, "lowest", 0, width);
        print_percentile(gpus, "median", 50, width);
        print_percentile(gpus, "highest", 100, width);
    }
}

void terminal_burn_in(const json_t *gpus)
{
    json_auto_t *models = json_object();
    const char *model;
    size_t i;
    json_t *value;
    json_array_foreach (gpus, i, value)
        json_array_append(member_ensure(models, member_text(value, "name"), json_array), value);
    json_object_foreach (models, model, value)
        print_model(model, value);
}
