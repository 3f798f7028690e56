/* A variable's value: $NAME and ${NAME} are references, $$ is a dollar sign, the rest is text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"

struct template_piece {
    bool is_reference;
    const char *start; /* the text, or the name referred to */
    size_t size;
};

/* Yields the piece at `*cursor` and moves past it. Returns false at the end. */
bool template_next(const char **cursor, struct template_piece *piece);

bool template_refers_to(const char *template, const char *name);

/* How many leading characters of `text` form a variable's name. */
size_t variable_name_length(const char *text);

/* Appends the value as one word of POSIX shell, which expands the references alone. */
void template_to_shell(struct buffer *script, const char *template);
