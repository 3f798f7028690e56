/* Small operations on strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/string_list.h"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether the path goes on, after `folder`, with a slash. */
bool text_starts_with_folder(const char *path, const char *folder);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* Appends the non-empty pieces between any of `separators`. */
void text_split(const char *text, const char *separators, struct string_list *pieces);

/* Reads all of `text` as a decimal number no greater than `maximum`. */
bool text_to_number(const char *text, uint64_t maximum, uint64_t *number);

/* Appends `word` so that a POSIX shell reads it back as one word, unchanged. */
void shell_quote(struct buffer *out, const char *word);

/* The words, each quoted, with spaces between. */
NEVER_NULL char *shell_join(const struct string_list *words);

/*
 * In a program's output, a line ends with a newline, or with a carriage return as a progress bar's
 * does. These give the size up to the first such end, or of all; and up to the last, or 0.
 */
size_t output_first_line(const char *data, size_t size);
size_t output_whole_lines(const char *data, size_t size);
