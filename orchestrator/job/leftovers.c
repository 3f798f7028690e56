#include "job/leftovers.h"

enum {
    MAX_NAMES = 5
};

struct leftovers leftovers_read(struct wire_reader list)
{
    AUTO(string_list) names = {0};
    bool has_nohup = false;
    while (wire_more(&list)) {
        has_nohup |= wire_get_u8(&list);
        const char *name = wire_get_text(&list);
        if (names.count < MAX_NAMES && !string_list_contains(&names, name))
            string_list_add(&names, name);
    }
    string_list_sort(&names);
    return (struct leftovers){string_list_join(&names, ", "), has_nohup};
}

void leftovers_release(struct leftovers *leftovers)
{
    free(leftovers->names);
}
