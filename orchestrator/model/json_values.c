/* JSON values from anywhere: making them, and reading those that may be damaged. */
#include <math.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/untrusted.h"
#include "model/json_values.h"
#include "model/members.h"

json_t *json_from_bytes(const char *data, size_t size)
{
    AUTO(buffer) text = {0};
    untrusted_to_utf8(&text, data, size);
    return json_stringn_nocheck(buffer_text(&text), text.size);
}

json_t *json_from_text(const char *text)
{
    return text ? json_from_bytes(text, strlen(text)) : NULL;
}

json_t *json_from_figure(double figure)
{
    return isfinite(figure) ? json_real(figure) : json_null();
}

json_t *json_from_list(const struct string_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_text(list->items[i]));
    return array;
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double member_figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

struct string_list member_list(const json_t *object, const char *key)
{
    struct string_list list = {0};
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            string_list_add(&list, json_string_value(json_array_get(array, i)));
    return list;
}

char *member_hosts(const json_t *object, const char *key)
{
    AUTO(string_list) hosts = member_list(object, key);
    return hostlist_fold(&hosts);
}

json_t *member_ensure(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, make());
    return json_object_get(object, key);
}
