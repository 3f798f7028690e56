#include "values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/collectives.h"
#include "common/memory.h"
#include "common/text.h"
#include "config/quantities.h"
#include "line.h"
#include "message.h"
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

static bool quantity_bytes(const char *text, double *bytes)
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

static bool quantity_bits_per_second(const char *text, double *rate)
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

static bool quantity_gigabytes_per_second(const char *text, double *rate)
{
    const char *unit = read_decimal(text, rate);
    /* Letter case counts here: "Gb/s" is an eighth as much. */
    return unit && (!*unit || strcmp(unit, "GB/s") == 0);
}

static int refuse_value(const struct setting *setting, const char *expected, struct error *error)
{
    return error_at(error, setting->line, "%s cannot be %s; write %s", setting->key,
                    QUOTED(setting->value), expected);
}

int read_integer(const struct section *section, const char *key, int least, int most, int *number,
                 struct error *error)
{
    const struct setting *setting = section_find(section, key);
    uint64_t value;
    if (!setting)
        return 0;
    if (!text_to_number(setting->value, (uint64_t)most, &value) || value < (uint64_t)least) {
        AUTO_FREE char *expected = xformat("a whole number from %d to %d", least, most);
        return refuse_value(setting, expected, error);
    }
    *number = (int)value;
    return 0;
}

int read_choice(const struct section *section, const char *key, const char *const *choices,
                int *index, struct error *error)
{
    const struct setting *setting = section_find(section, key);
    if (!setting)
        return 0;
    int found = name_index(choices, setting->value);
    if (found >= 0) {
        *index = found;
        return 0;
    }
    return error_at(error, setting->line, "%s cannot be %s; %s", key, QUOTED(setting->value),
                    hint_for(setting->value, choices).text);
}

int read_flag(const struct section *section, const char *key, bool *flag, struct error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    const struct setting *setting = section_find(section, key);
    if (!setting)
        return 0;
    int index = name_index(words, setting->value);
    if (index < 0)
        return refuse_value(setting, "yes or no", error);
    *flag = index % 2;
    return 0;
}

int read_bytes(const struct section *section, const char *key, uint64_t *bytes, struct error *error)
{
    const struct setting *setting = section_find(section, key);
    double value;
    if (!setting)
        return 0;
    if (!quantity_bytes(setting->value, &value) || value < 1 || value > 0x1p40 ||
        value != (double)(uint64_t)value)
        return refuse_value(setting, "a whole number of bytes from 1 to 1T, such as 8, 64K or 256M",
                            error);
    *bytes = (uint64_t)value;
    return 0;
}

int read_seconds(const struct section *section, const char *key, double *seconds,
                 struct error *error)
{
    const struct setting *setting = section_find(section, key);
    if (setting &&
        (!quantity_seconds(setting->value, seconds) || *seconds < 0.001 || *seconds > 720 * 3600.0))
        return refuse_value(setting, "a time from 1ms to 720h, such as 30s or 10m", error);
    return 0;
}

int read_link_rate(const struct section *section, const char *key, uint64_t *bits_per_second,
                   struct error *error)
{
    const struct setting *setting = section_find(section, key);
    double value;
    if (!setting)
        return 0;
    if (!quantity_bits_per_second(setting->value, &value) || value < 8e3 || value > 1e12)
        return refuse_value(setting, "a rate from 8kbit to 1tbit, such as 200mbit", error);
    *bits_per_second = (uint64_t)(value * 2 + 1) / 2; /* rounded: 4.1 * 1000 falls short of 4100 */
    return 0;
}

int read_bandwidth(const struct section *section, const char *key, double *gigabytes_per_second,
                   struct error *error)
{
    const struct setting *setting = section_find(section, key);
    if (setting && !quantity_gigabytes_per_second(setting->value, gigabytes_per_second))
        return refuse_value(setting, "a number of GB/s, such as 150 or 0.5", error);
    return 0;
}

int read_name(const struct section *section, const char *key, enum name_kind kind, char **name,
              struct error *error)
{
    const struct setting *setting = section_find(section, key);
    if (!setting)
        return 0;
    if (name_check(kind, setting->value, error) < 0)
        return error_locate(error, setting->line);
    *name = xstrdup(setting->value);
    return 0;
}

int read_words(const struct section *section, const char *key, struct string_list *words,
               struct error *error)
{
    const struct setting *setting = section_find(section, key);
    if (setting && line_split_words(setting->value, words, error) < 0)
        return error_locate(error, setting->line);
    return 0;
}

void note_idle_key(struct cluster *cluster, const struct section *section, const char *key,
                   const char *where)
{
    const struct setting *setting = section_find(section, key);
    if (setting)
        string_list_addf(&cluster->idle_keys, "%s:%d: \"%s\" has no effect %s", cluster->path,
                         setting->line, key, where);
}

int refuse_keys(const struct section *section, const char *const *keys, const char *reason,
                struct error *error)
{
    for (; *keys; keys++) {
        const struct setting *setting = section_find(section, *keys);
        if (setting)
            return error_at(error, setting->line, "\"%s\" %s", *keys, reason);
    }
    return 0;
}
