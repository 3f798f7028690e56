/* Asking a slow program a question, and remembering the answer while its file stays the same. */
#pragma once

#include "common/buffer.h"
#include "common/string_list.h"

/* It is only an aid: a missing or damaged file reads as empty. A zeroed memo is empty too. */
struct memo {
    struct buffer answers;
    bool has_grown;
};

void memo_load(const char *path, struct memo *memo);

/* Keeps new answers, if the file's folder exists. */
void memo_store(const char *path, const struct memo *memo);
void memo_release(struct memo *memo);

/*
 * What the program, whose first word is a path, prints; NULL if it fails or takes too long.
 * `circumstances` stands for all else that the answer depends on.
 */
char *memo_ask(struct memo *memo, const struct string_list *words,
               const struct string_list *variables, const char *circumstances);
