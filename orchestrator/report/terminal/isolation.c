/* What isolate found: a heat map that reads without colour, and the suspects. */
#include <math.h>
#include <string.h>

#include "../matrix.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "text.h"

enum {
    MOST_COLUMNS = 64, /* beyond it, a cell is the worst of a square of pairs */
    MOST_WIDE_COLUMNS = 32,
    MAX_NAME = 24,
};

/* Best first. */
static const struct shade {
    double share;
    char mark;
    enum style style;
} shades[] = {
    {0.93, '.', STYLE_GOOD}, {0.8, '-', STYLE_WARNING}, {0.5, 'x', STYLE_BAD},
    {1e-9, '#', STYLE_BAD},  {0, '?', STYLE_BAD},
};

struct map {
    const struct matrix *matrix;
    size_t count;
    size_t step; /* hosts in a row or column */
    int cell_width;
    int name_width;
    double healthy;
};

static char *name_of(const struct map *map, size_t host)
{
    return untrusted_to_line(map->matrix->hosts.items[host], MAX_NAME);
}

static void print_cell(const struct map *map, size_t first_from, size_t first_to)
{
    double worst = INFINITY;
    for (size_t from = first_from; from < first_from + map->step && from < map->count; from++)
        for (size_t to = first_to; to < first_to + map->step && to < map->count; to++)
            worst = from == to ? worst : fmin(worst, fmax(0, matrix_busbw(map->matrix, from, to)));
    const struct shade *shade = shades;
    while (shade + 1 < shades + COUNT_OF(shades) && worst / map->healthy < shade->share)
        shade++;
    console_print(STDOUT_FILENO, isinf(worst) ? STYLE_FAINT : shade->style, "%*c", map->cell_width,
                  isinf(worst) ? '\\' : shade->mark);
}

/* Each column's number reads downwards. */
static void print_heading(const struct map *map)
{
    size_t unit = 1;
    while (unit * 10 <= map->count)
        unit *= 10;
    for (; unit; unit /= 10) {
        SAY("%*s", map->name_width + 6, "");
        for (size_t number = 1; number <= map->count; number += map->step)
            console_print(STDOUT_FILENO, STYLE_FAINT, "%*c", map->cell_width,
                          number < unit ? ' ' : (char)('0' + number / unit % 10));
        SAY("\n");
    }
}

static void print_heat_map(const struct matrix *matrix)
{
    struct map map = {matrix, matrix->hosts.count, .healthy = matrix_healthy_busbw(matrix)};
    map.step = (map.count + MOST_COLUMNS - 1) / MOST_COLUMNS;
    map.cell_width = map.count > MOST_WIDE_COLUMNS ? 1 : 2;
    if (isnan(map.healthy))
        return;
    for (size_t from = 0; from < map.count; from += map.step) {
        AUTO_FREE char *name = name_of(&map, from);
        map.name_width = (int)fmax(map.name_width, (double)strlen(name));
    }
    SAY("\nfrom each row's host to each column's");
    if (map.step > 1)
        SAY("; a cell is the worst of %zu by %zu hosts", map.step, map.step);
    SAY("\n");
    print_heading(&map);
    for (size_t from = 0; from < map.count; from += map.step) {
        AUTO_FREE char *name = name_of(&map, from);
        SAY("%-*s %4zu ", map.name_width, name, from + 1);
        for (size_t to = 0; to < map.count; to += map.step)
            print_cell(&map, from, to);
        SAY("\n");
    }
    SAY("of %s:  . 93%% or more   - 80%%   x 50%%   # less   ? no figure\n",
        rate_text(map.healthy).text);
}

static void print_suspect(const json_t *suspect)
{
    AUTO_FREE char *hosts = member_hosts(suspect, "hosts");
    AUTO_FREE char *parts = describe_suspect_parts(suspect);
    double busbw = member_figure(suspect, "busbw");
    double healthy = member_figure(suspect, "healthy_busbw");
    AUTO(buffer) share = {0};
    if (busbw > 0 && healthy > 0)
        buffer_printf(&share, ", at %.0f%% of the others", 100 * busbw / healthy);
    print_line(STYLE_PLAIN, "suspect %s: %s, %s%s%s", member_text(suspect, "kind"), hosts,
               member_text(suspect, "cause"), buffer_text(&share), parts);
}

static void print_conclusion(const json_t *isolation)
{
    size_t suspects = json_array_size(json_object_get(isolation, "suspects"));
    bool is_conclusive = json_is_true(json_object_get(isolation, "conclusive"));
    long long rounds = json_integer_value(json_object_get(isolation, "rounds"));
    double healthy = member_figure(isolation, "healthy_busbw");
    double visible_loss = member_figure(isolation, "least_loss");
    AUTO(buffer) line = {0};
    if (suspects)
        buffer_printf(&line, "%zu suspect%s%s", suspects, plural(suspects),
                      is_conclusive ? "" : ", and inconclusive on others,");
    else
        buffer_append_text(&line, is_conclusive ? "no suspect" : "inconclusive");
    buffer_printf(&line, " after %lld round%s", rounds, plural((uint64_t)rounds));
    if (healthy > 0)
        buffer_printf(&line, "; a healthy pair gets %s", rate_text(healthy).text);
    if (!suspects && is_conclusive && visible_loss > 0)
        buffer_printf(&line, ", and a loss of %.0f%% would show", visible_loss * 100);
    SAY("\n");
    print_line(STYLE_PLAIN, "%s (%s)", line.data,
               strcmp(member_text(isolation, "backend"), "nccl") == 0 ? "NCCL" : "host backend");
}

void terminal_isolation(const json_t *isolation)
{
    AUTO(matrix) matrix = matrix_read(isolation);
    print_heat_map(&matrix);
    print_conclusion(isolation);
    const json_t *suspects = json_object_get(isolation, "suspects");
    for (size_t i = 0; i < json_array_size(suspects); i++)
        print_suspect(json_array_get(suspects, i));

    AUTO_FREE char *healthy = member_hosts(isolation, "good_hosts");
    AUTO_FREE char *excluded = member_hosts(isolation, "exclude");
    AUTO(buffer) word = {0};
    shell_quote(&word, excluded);
    if (*healthy)
        SAY("healthy hosts: %s\n", healthy);
    if (*excluded)
        SAY("to go on without the fault: --exclude %s\n", word.data);
    if (*member_text(isolation, "drain"))
        SAY("to drain them:%s%s\n", isatty(STDOUT_FILENO) ? "\n  " : " ",
            member_text(isolation, "drain"));
}
