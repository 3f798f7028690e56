/* The words of a line, read in place. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "logs/log_lines.h"

enum {
    MAX_COUNT_DIGITS = 18
};

/* Empty at the end of the line. */
struct word {
    const char *text;
    size_t size;
};

/* Bars separate words too, for a table that was set in Markdown. */
static inline bool is_separator(char character)
{
    return character == ' ' || character == '\t' || character == '|';
}

static inline const char *past_separators(const char *text)
{
    while (is_separator(*text))
        text++;
    return text;
}

static inline struct word word_at(const char *text)
{
    text = past_separators(text);
    const char *end = text;
    while ((*end > ' ' && *end != '|') || (*end && !is_separator(*end)))
        end++;
    return (struct word){text, (size_t)(end - text)};
}

static inline const char *word_end(struct word word)
{
    return word.text + word.size;
}

static inline struct word word_after(struct word word)
{
    return word_at(word_end(word));
}

static inline bool word_is(struct word word, const char *text)
{
    return strlen(text) == word.size && memcmp(word.text, text, word.size) == 0;
}

/* The word after the first `label` in the line, or an empty one. */
static inline __attribute__((always_inline)) struct word word_labelled(const char *line,
                                                                       const char *label)
{
    const char *found = line_find(line, label);
    return word_at(found ? found + strlen(label) : "");
}

static inline bool word_is_count(struct word word)
{
    for (size_t i = 0; i < word.size; i++)
        if (word.text[i] < '0' || word.text[i] > '9')
            return false;
    return word.size > 0 && word.size <= MAX_COUNT_DIGITS;
}

bool word_is_not_finite(struct word word);

/* NAN unless all of it is a finite decimal number. */
double word_number(struct word word);

/* Copies the letters, digits and "_.-" that it starts with, as far as there is room. */
void word_copy_name(struct word word, char *name, size_t room);
