#include "heat_map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/untrusted.h"

enum {
    MOST_COLUMNS = 64, /* beyond it, a cell is the worst of a square of pairs */
    MOST_WIDE_COLUMNS = 32,
    MAX_NAME = 24,
};

/* Best first. */
static const struct shade {
    double least_share;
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
    double usual;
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
    while (shade + 1 < shades + COUNT_OF(shades) && worst / map->usual < shade->least_share)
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
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%*s", map->name_width + 6, "");
        for (size_t number = 1; number <= map->count; number += map->step)
            console_print(STDOUT_FILENO, STYLE_FAINT, "%*c", map->cell_width,
                          number < unit ? ' ' : (char)('0' + number / unit % 10));
        console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    }
}

void heat_map_print(const struct matrix *matrix)
{
    struct map map = {matrix, matrix->hosts.count, .usual = matrix_usual_busbw(matrix)};
    map.step = (map.count + MOST_COLUMNS - 1) / MOST_COLUMNS;
    map.cell_width = map.count > MOST_WIDE_COLUMNS ? 1 : 2;
    if (isnan(map.usual))
        return;
    for (size_t from = 0; from < map.count; from += map.step) {
        char *name = name_of(&map, from);
        map.name_width = (int)fmax(map.name_width, (double)strlen(name));
        free(name);
    }
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\nfrom each row's host to each column's");
    if (map.step > 1)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "; a cell is the worst of %zu by %zu hosts",
                      map.step, map.step);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    print_heading(&map);
    for (size_t from = 0; from < map.count; from += map.step) {
        char *name = name_of(&map, from);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%-*s %4zu ", map.name_width, name, from + 1);
        for (size_t to = 0; to < map.count; to += map.step)
            print_cell(&map, from, to);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
        free(name);
    }
    console_print(STDOUT_FILENO, STYLE_PLAIN,
                  "of %.3g GB/s:  . 93%% or more   - 80%%   x 50%%   # less   ? no figure\n",
                  map.usual);
}
