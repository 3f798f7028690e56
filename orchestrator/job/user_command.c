#include "job/user_command.h"

#include "common/secrets.h"
#include "common/tasks.h"

enum {
    MAX_NAMES = 5
};

char *user_command_describe(const char *holder, const char *command)
{
    AUTO_FREE char *masked = secret_mask_text(command);
    return xformat("%s, of `%s`", holder, masked);
}

struct leftovers leftovers_read(struct wire_reader list)
{
    AUTO(string_list) names = {0};
    bool has_nohup = false;
    while (wire_more(&list)) {
        struct leftover leftover = leftover_get(&list);
        has_nohup |= leftover.ignores_hangup;
        if (names.count < MAX_NAMES && !string_list_contains(&names, leftover.name))
            string_list_add(&names, leftover.name);
    }
    string_list_sort(&names);
    return (struct leftovers){string_list_join(&names, ", "), has_nohup};
}

void leftovers_release(struct leftovers *leftovers)
{
    free(leftovers->names);
}
