#include "matrix.h"

#include <math.h>

#include "model/members.h"
#include "model/percentile.h"

enum {
    MOST_HOSTS = 8192
};

struct matrix matrix_read(const json_t *isolation)
{
    const json_t *stored = json_object_get(isolation, "matrix");
    if (json_array_size(json_object_get(stored, "hosts")) > MOST_HOSTS)
        return (struct matrix){0};
    return (struct matrix){member_list(stored, "hosts"), json_object_get(stored, "busbw")};
}

void matrix_release(struct matrix *matrix)
{
    string_list_release(&matrix->hosts);
}

double matrix_busbw(const struct matrix *matrix, size_t from, size_t to)
{
    const json_t *value = json_array_get(json_array_get(matrix->lines, from), to);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* The upper quartile, since a slow uplink can make most pairs slow. */
double matrix_healthy_busbw(const struct matrix *matrix)
{
    AUTO_FREE double *figures = NULL;
    size_t count = 0;
    for (size_t from = 0; from < matrix->hosts.count; from++)
        for (size_t to = 0; to < matrix->hosts.count; to++)
            if (matrix_busbw(matrix, from, to) > 0)
                *APPEND(figures, count) = matrix_busbw(matrix, from, to);
    return percentile_of(figures, count, 75);
}
