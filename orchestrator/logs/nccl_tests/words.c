#include "words.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NUMBER_SIZE = 40,
};

bool word_is_not_finite(struct word word)
{
    return word_is(word, "nan") || word_is(word, "-nan") || word_is(word, "inf");
}

/* "123.45", rounded as strtod would: both terms of the quotient are exact. NAN for other forms. */
static double short_decimal(struct word word)
{
    uint64_t digits = 0;
    uint64_t scale = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = (unsigned)word.text[i] - '0';
        if (digit <= 9) {
            digits = digits * 10 + digit;
            scale *= 10;
        } else if (word.text[i] == '.' && i && !scale) {
            scale = 1;
        } else {
            return NAN;
        }
    }
    return (double)digits / (double)(scale ? scale : 1);
}

double word_number(struct word word)
{
    char text[MAX_NUMBER_SIZE];
    if (word.size == 0 || word.size >= sizeof(text))
        return NAN;
    double value = word.size <= DBL_DIG ? short_decimal(word) : NAN;
    if (!isnan(value))
        return value;
    if (word_is(word, "-1")) /* most rows' root */
        return -1;
    for (size_t i = 0; i < word.size; i++) {
        text[i] = word.text[i];
        if (!isdigit((unsigned char)text[i]) && text[i] != '.' && !strchr("eE+-", text[i]))
            return NAN;
    }
    text[word.size] = '\0';
    char *end;
    value = strtod(text, &end);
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
