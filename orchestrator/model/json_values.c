#include "model/json_values.h"

#include <math.h>
#include <string.h>

#include "common/untrusted.h"

json_t *json_from_bytes(const char *data, size_t size)
{
    struct buffer text = {0};
    untrusted_to_utf8(&text, data, size);
    json_t *string = json_stringn_nocheck(buffer_text(&text), text.size);
    buffer_release(&text);
    return string;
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
