/* The words of a line, read in place. */
#pragma once

#include <stdbool.h>
#include <string.h>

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

static inline struct word word_at(const char *text)
{
    while (is_separator(*text))
        text++;
    const char *end = text;
    while (*end && !is_separator(*end))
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
struct word word_labelled(const char *line, const char *label);

bool word_is_count(struct word word);
bool word_is_not_finite(struct word word);

/* NAN unless all of it is a finite decimal number. */
double word_number(struct word word);

/* Copies the letters, digits and "_.-" that it starts with, as far as there is room. */
void word_copy_name(struct word word, char *name, size_t room);
