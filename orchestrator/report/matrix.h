/* The member "matrix" of isolate's JSON, which may be absent or damaged in any way. */
#pragma once

#include <jansson.h>

#include "common/string_list.h"

struct matrix {
    struct string_list hosts;
    const json_t *lines;
};

/* `isolation` must outlive it. */
struct matrix matrix_read(const json_t *isolation);
void matrix_release(struct matrix *matrix);

/* NAN where the pair has no figure. */
double matrix_busbw(const struct matrix *matrix, size_t from, size_t to);

/* What a healthy pair gives, going by the matrix alone; NAN if it has no figure. */
double matrix_healthy_busbw(const struct matrix *matrix);
