/* Suspects, and the matrix of pairs as a heat map. */
#include <math.h>
#include <string.h>

#include "../matrix.h"
#include "parts.h"

enum {
    WIDTH = 820,
    LARGEST_SIDE = 640,
    LARGEST_CELL = 64,
    LABEL_HEIGHT = 13,
    CELL_FOR_FIGURES = 44,
    CELL_FOR_GRID = 10,
};

/* Few shades, so that a line of healthy pairs is one stroke and the page stays small. */
static const struct shade {
    double share; /* at least, of what a healthy pair gives */
    const char *colour;
    const char *meaning;
} shades[] = {
    {0.93, "#d5e5f7", "93% of a healthy pair or more"},
    {0.85, "#fbd98a", "85–93%"},
    {0.70, "#f29b4b", "70–85%"},
    {0.50, "#d9482b", "50–70%"},
    {-INFINITY, "#7a1410", "below 50%"},
    {NAN, "#f0f0f0", "not measured"},
};

struct map {
    struct matrix matrix;
    struct string_list suspects;
    double healthy;
    double cell;
};

static size_t shade_at(const struct map *map, size_t line, size_t column)
{
    double busbw = matrix_busbw(&map->matrix, line, column);
    double share = busbw <= 0 ? 0 : busbw / map->healthy;
    size_t shade = 0;
    while (shade + 1 < COUNT_OF(shades) && !(share >= shades[shade].share))
        shade++;
    return shade;
}

static void put_cells(struct buffer *out, const struct map *map)
{
    size_t count = map->matrix.hosts.count;
    struct buffer paths[COUNT_OF(shades)] = {0};
    for (size_t line = 0; line < count; line++) {
        for (size_t column = 0, end = 0; column < count; column = end) {
            size_t shade = shade_at(map, line, column);
            while (end < count && shade_at(map, line, end) == shade)
                end++;
            buffer_printf(&paths[shade], "M%zu %zu.5H%zu", column, line, end);
        }
    }
    buffer_printf(out, "<g transform=\"scale(%.4f)\" shape-rendering=\"crispEdges\">", map->cell);
    for (size_t i = 0; i < COUNT_OF(shades); i++) {
        buffer_printf(out, "<path class=\"shade\" stroke=\"%s\" d=\"%s\"/>\n", shades[i].colour,
                      buffer_text(&paths[i]));
        buffer_release(&paths[i]);
    }
    for (size_t i = 1; i < count && map->cell >= CELL_FOR_GRID; i++)
        buffer_printf(out,
                      "<path stroke=\"#fff\" stroke-width=\"%.3f\" d=\"M0 %zuh%zuM%zu 0v%zu\"/>",
                      1 / map->cell, i, count, i, count);
    markup(out, "</g>");
}

static void put_figures(struct buffer *out, const struct map *map)
{
    for (size_t line = 0; line < map->matrix.hosts.count; line++)
        for (size_t column = 0; column < map->matrix.hosts.count; column++)
            if (!isnan(matrix_busbw(&map->matrix, line, column)))
                buffer_printf(out,
                              "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\" "
                              "style=\"fill:%s\">%s</text>",
                              ((double)column + 0.5) * map->cell,
                              ((double)line + 0.5) * map->cell + 4,
                              shades[shade_at(map, line, column)].share <= 0.5 ? "#fff" : "#1b2430",
                              bandwidth_text(matrix_busbw(&map->matrix, line, column)).text);
}

/* Suspects are named first; then as many others as fit. */
static void put_labels(struct buffer *out, const struct map *map)
{
    size_t count = map->matrix.hosts.count;
    size_t room = (size_t)ceil(LABEL_HEIGHT / map->cell);
    AUTO_FREE bool *is_taken = xcalloc(count, sizeof(*is_taken));
    for (size_t turn = 0; turn < 2 * count; turn++) {
        size_t i = turn % count;
        const char *host = map->matrix.hosts.items[i];
        bool is_wanted = turn < count ? string_list_contains(&map->suspects, host)
                                      : room <= 1 || (i % room == 0 && i / room % 2 == 0);
        if (!is_wanted || is_taken[i])
            continue;
        for (size_t near = i + 1 > room ? i + 1 - room : 0; near < i + room && near < count; near++)
            is_taken[near] = true;
        for (int axis = 0; axis < 2; axis++) {
            buffer_printf(out, "<text%s %s y=\"%.1f\">", turn < count ? " class=\"bad\"" : "",
                          axis ? "transform=\"rotate(-90)\" x=\"6\""
                               : "text-anchor=\"end\" x=\"-6\"",
                          ((double)i + 0.5) * map->cell + 4);
            markup(out, "{}</text>", host);
        }
    }
}

static void put_matrix(struct buffer *out, struct map *map)
{
    map->cell = fmin(LARGEST_CELL, LARGEST_SIDE / (double)map->matrix.hosts.count);

    double side = map->cell * (double)map->matrix.hosts.count;
    size_t longest = 0;
    for (size_t i = 0; i < map->matrix.hosts.count; i++)
        longest = strlen(map->matrix.hosts.items[i]) > longest ? strlen(map->matrix.hosts.items[i])
                                                               : longest;
    double margin = fmin(16 + 7.5 * (double)longest, WIDTH - LARGEST_SIDE);
    markup(out, "<figure id=\"matrix\"><figcaption>Bus bandwidth (GB/s), from the host of the row "
                "to that of the column</figcaption>");
    buffer_printf(out, "<svg role=\"img\" aria-label=\"Heat map\" viewBox=\"%.0f %.0f %d %.0f\">",
                  -(WIDTH - side + margin) / 2, -margin, WIDTH, side + margin + 8);
    put_cells(out, map);
    if (map->cell >= CELL_FOR_FIGURES)
        put_figures(out, map);
    put_labels(out, map);
    markup(out, "</svg><div class=\"key\">");
    for (size_t i = 0; i < COUNT_OF(shades); i++)
        markup(out, "<i style=\"background:{}\"></i>{}", shades[i].colour, shades[i].meaning);
    markup(out, "</div></figure>\n");
}

static void put_suspect(struct buffer *out, const json_t *suspect)
{
    AUTO_FREE char *hosts = member_hosts(suspect, "hosts");
    AUTO_FREE char *parts = describe_suspect_parts(suspect);
    markup(out, "<tr class=\"fail\"><td>{} <b>{}</b>{}<td>", member_text(suspect, "kind"), hosts,
           parts);
    if (member_figure(suspect, "healthy_busbw") > 0 && member_figure(suspect, "busbw") >= 0)
        markup(out, "<div>{} GB/s, where others get {}</div>",
               bandwidth_text(member_figure(suspect, "busbw")).text,
               bandwidth_text(member_figure(suspect, "healthy_busbw")).text);
    AUTO(string_list) evidence = member_list(suspect, "evidence");
    for (size_t i = 0; i < evidence.count; i++)
        markup(out, "<div>{}</div>", evidence.items[i]);
    markup(out, "<td>{}\n", member_text(suspect, "cause"));
}

void html_isolation(struct buffer *out, json_t *about)
{
    const json_t *suspects = json_object_get(about, "suspects");
    if (!suspects)
        return;
    struct map map = {.matrix = matrix_read(about),
                      .healthy = member_figure(about, "healthy_busbw")};
    if (!(map.healthy > 0))
        map.healthy = matrix_healthy_busbw(&map.matrix);
    AUTO_FREE char *healthy = member_hosts(about, "good_hosts");
    markup(
        out,
        "<section id=\"isolation\"><h2>Isolation</h2><p class=\"soft\">Rounds of measurement: {}",
        figure_text(member_figure(about, "rounds"), 0).text);
    if (map.healthy > 0)
        markup(out, " · a healthy pair gives {} GB/s", bandwidth_text(map.healthy).text);
    markup(out, *healthy ? " · healthy: {}</p>\n" : "</p>\n", healthy);
    if (json_array_size(suspects))
        markup(out, "<table id=\"suspects\" "
                    "class=\"text\"><thead><tr><th>Suspect<th>Evidence<th>Cause<tbody>\n");
    for (size_t i = 0; i < json_array_size(suspects); i++) {
        AUTO(string_list) names = member_list(json_array_get(suspects, i), "hosts");
        put_suspect(out, json_array_get(suspects, i));
        string_list_extend(&map.suspects, &names);
    }
    markup(out, json_array_size(suspects) ? "</table>\n" : "");
    if (map.matrix.hosts.count)
        put_matrix(out, &map);
    markup(out, "</section>\n");
    string_list_release(&map.suspects);
    matrix_release(&map.matrix);
}
