#include "config/quantities.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"
#include "names.h"

enum {
    MAX_DIGITS = 15 /* a double holds this many exactly */
};

/* Returns the unit that follows the number, or NULL. strtod would also take "nan" and "0x10". */
static const char *read_decimal(const char *text, double *number)
{
    double digits = 0;
    double divisor = 1;
    int count = 0;
    for (bool in_fraction = false;; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else if (isdigit((unsigned char)*text)) {
            digits = digits * 10 + (*text - '0');
            divisor *= in_fraction ? 10 : 1;
            count++;
        } else {
            break;
        }
    }
    *number = digits / divisor;
    return count && count <= MAX_DIGITS ? text + strspn(text, BLANKS) : NULL;
}

/* Applies k, m, g or t, and returns the rest of the unit. With an "i", the step is always 1024. */
static const char *apply_prefix(const char *unit, double step, double *number)
{
    static const char prefixes[] = "kmgt";
    const char *found = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (!found)
        return unit;
    bool is_binary = tolower((unsigned char)unit[1]) == 'i';
    for (const char *prefix = prefixes; prefix <= found; prefix++)
        *number *= is_binary ? 1024 : step;
    return unit + 1 + is_binary;
}

bool quantity_bytes(const char *text, double *bytes)
{
    const char *unit = read_decimal(text, bytes);
    if (!unit)
        return false;
    unit = apply_prefix(unit, 1024, bytes);
    return !*unit || strcasecmp(unit, "b") == 0;
}

bool quantity_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 0.001}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};

    const char *unit = read_decimal(text, seconds);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            *seconds *= units[i].seconds;
            return true;
        }
    }
    return false;
}

bool quantity_bits_per_second(const char *text, double *rate)
{
    const char *unit = read_decimal(text, rate);
    if (!unit)
        return false;
    unit = apply_prefix(unit, 1000, rate);
    if (strcasecmp(unit, "bps") == 0) {
        *rate *= 8; /* to tc, this is bytes a second */
        return true;
    }
    return strcasecmp(unit, "bit") == 0 || strcasecmp(unit, "bit/s") == 0;
}

bool quantity_gigabytes_per_second(const char *text, double *rate)
{
    const char *unit = read_decimal(text, rate);
    /* Letter case counts here: "Gb/s" is an eighth as much. */
    return unit && (!*unit || strcmp(unit, "GB/s") == 0);
}
