#include "words.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "logs/log_lines.h"

enum {
    MAX_COUNT_DIGITS = 18,
    MAX_NUMBER_SIZE = 40,
};

struct word word_labelled(const char *line, const char *label)
{
    const char *found = line_find(line, label);
    return word_at(found ? found + strlen(label) : "");
}

bool word_is_count(struct word word)
{
    for (size_t i = 0; i < word.size; i++)
        if (word.text[i] < '0' || word.text[i] > '9')
            return false;
    return word.size > 0 && word.size <= MAX_COUNT_DIGITS;
}

bool word_is_not_finite(struct word word)
{
    return word_is(word, "nan") || word_is(word, "-nan") || word_is(word, "inf");
}

double word_number(struct word word)
{
    char text[MAX_NUMBER_SIZE];
    if (word.size == 0 || word.size >= sizeof(text))
        return NAN;
    for (size_t i = 0; i < word.size; i++) {
        text[i] = word.text[i];
        if (!isdigit((unsigned char)text[i]) && text[i] != '.' && !strchr("eE+-", text[i]))
            return NAN;
    }
    text[word.size] = '\0';
    char *end;
    double value = strtod(text, &end);
    return *end || !isfinite(value) ? NAN : value;
}

void word_copy_name(struct word word, char *name, size_t room)
{
    size_t size = 0;
    while (size < word.size && size + 1 < room && is_in_name(word.text[size]))
        size++;
    memcpy(name, word.text, size);
    name[size] = '\0';
}
