/* The syntax of one line. These functions cut their argument in place. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "common/string_list.h"

enum line_kind {
    LINE_BLANK, /* or a comment */
    LINE_HEADER,
    LINE_ASSIGNMENT,
    LINE_OTHER,
};

/* `text` has no indentation, here and below. */
enum line_kind line_classify(const char *text);

/* "[env gpu[1-4]] ; note" gives "env" and "gpu[1-4]". */
int line_split_header(char *text, char **word, char **label, struct error *error);

/* What follows `word` and blanks, if `text` starts so in any letter case; or NULL. */
char *line_after_word(const char *text, const char *word);

/* With `escapes`, a backslash hides the next character, as in a shell. */
char *line_drop_comment(char *text, bool escapes);

/* Drops one pair of quotes, if it encloses all of the trimmed `text`. */
char *line_drop_quotes(char *text);

/* Refuses what no line may hold outside its comment. */
int line_check_characters(const char *text, struct error *error);

/* Splits as a shell does, and expands nothing. */
int line_split_words(const char *text, struct string_list *words, struct error *error);

enum assignment_style {
    ASSIGNED_AS_INI,    /* NAME = value */
    ASSIGNED_AS_SHELL,  /* NAME=value */
    ASSIGNED_AS_EXPORT, /* export NAME=value */
};

/*
 * People paste [env] lines from a shell. Fails on one that would mean something else here. `value`
 * is trimmed and has lost its comment, but not its quotes.
 */
int line_refuse_shell_syntax(const char *name, const char *value, enum assignment_style style,
                             struct error *error);
