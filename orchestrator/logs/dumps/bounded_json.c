/* Jansson has no limit on memory, so the text's punctuation is priced before it is parsed. */
#include "plain_data.h"

static const char *exceeded_limit(const char *data, size_t size)
{
    size_t cost = size;
    long depth = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < size; i++) {
        char byte = data[i];
        if (is_in_string || byte == '"') {
            is_in_string ^= byte == '"';
            i += byte == '\\';
            continue;
        }
        bool opens = byte == '[' || byte == '{';
        depth += opens - (byte == ']' || byte == '}');
        cost += opens         ? COST_OF_CONTAINER
                : byte == ',' ? COST_OF_VALUE
                : byte == ':' ? COST_OF_KEY
                              : 0;
        if (depth > MAX_DEPTH || cost > MAX_MEMORY)
            return depth > MAX_DEPTH ? TOO_DEEP : TOO_LARGE;
    }
    return NULL;
}

json_t *bounded_json_read(const char *data, size_t size, struct error *error)
{
    json_error_t fault;
    const char *limit = exceeded_limit(data, size);
    json_t *root = limit ? NULL : json_loadb(data, size, 0, &fault);
    if (!root)
        error_set(error, "%s",
                  limit                                                          ? limit
                  : json_error_code(&fault) == json_error_premature_end_of_input ? CUT_SHORT
                                                                                 : DAMAGED);
    return root;
}
