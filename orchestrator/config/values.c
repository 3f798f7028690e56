#include "values.h"

#include <stdlib.h>

#include "common/collectives.h"
#include "common/text.h"
#include "config/quantities.h"
#include "line.h"
#include "message.h"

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
