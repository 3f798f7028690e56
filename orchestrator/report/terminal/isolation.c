/* What isolate found: a heat map that reads without colour, and the suspects. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../matrix.h"
#include "base/console.h"
#include "common/text.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/terminal.h"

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

static void heat_map_print(const struct matrix *matrix)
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

static void print_suspect(const json_t *suspect)
{
    AUTO_FREE char *hosts = member_hosts(suspect, "hosts");
    AUTO_FREE char *parts = describe_suspect_parts(suspect);
    double busbw = member_figure(suspect, "busbw");
    double healthy = member_figure(suspect, "healthy_busbw");
    console_print(STDOUT_FILENO, STYLE_PLAIN, "suspect %s: %s, %s", member_text(suspect, "kind"),
                  hosts, member_text(suspect, "cause"));
    if (busbw > 0 && healthy > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, ", at %.0f%% of the others",
                      100 * busbw / healthy);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", parts);
}

static void print_verdict(const json_t *isolation)
{
    size_t suspects = json_array_size(json_object_get(isolation, "suspects"));
    bool is_conclusive = json_is_true(json_object_get(isolation, "conclusive"));
    long long rounds = json_integer_value(json_object_get(isolation, "rounds"));
    double healthy = member_figure(isolation, "healthy_busbw");
    double least_loss = member_figure(isolation, "least_loss");
    if (suspects)
        console_print(STDOUT_FILENO, STYLE_BAD, "\n%zu suspect%s%s", suspects, plural(suspects),
                      is_conclusive ? "" : ", and inconclusive on others,");
    else if (is_conclusive)
        console_print(STDOUT_FILENO, STYLE_GOOD, "\nno suspect");
    else
        console_print(STDOUT_FILENO, STYLE_WARNING, "\ninconclusive");
    console_print(STDOUT_FILENO, STYLE_PLAIN, " after %lld round%s", rounds,
                  plural((uint64_t)rounds));
    if (healthy > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "; a healthy pair gets %.3g GB/s", healthy);
    if (!suspects && is_conclusive && least_loss > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, ", and a loss of %.0f%% would show",
                      least_loss * 100);
    console_print(STDOUT_FILENO, STYLE_PLAIN, " (%s)\n",
                  strcmp(member_text(isolation, "backend"), "nccl") == 0 ? "NCCL" : "host backend");
}

void terminal_isolation(const json_t *isolation)
{
    AUTO(matrix) matrix = matrix_read(isolation);
    heat_map_print(&matrix);
    print_verdict(isolation);
    const json_t *suspects = json_object_get(isolation, "suspects");
    for (size_t i = 0; i < json_array_size(suspects); i++)
        print_suspect(json_array_get(suspects, i));

    AUTO_FREE char *healthy = member_hosts(isolation, "good_hosts");
    AUTO_FREE char *excluded = member_hosts(isolation, "exclude");
    AUTO(buffer) word = {0};
    shell_quote(&word, excluded);
    if (*healthy)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "healthy hosts: %s\n", healthy);
    if (*excluded)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "to go on without the fault: --exclude %s\n",
                      word.data);
    if (*member_text(isolation, "drain"))
        console_print(STDOUT_FILENO, STYLE_PLAIN, "to drain them: %s\n",
                      member_text(isolation, "drain"));
}
