#include "orders.h"

#include <stdlib.h>

#include "common/text.h"

static int parse_group(const char *text, int ranks, bool *is_taken, struct order *order,
                       struct error *error)
{
    AUTO(string_list) words = {0};
    text_split(text, ",", &words);
    order->members = xcalloc(words.count + 1, sizeof(*order->members));
    if (words.count < 2)
        return error_set(error, "the group '%s' needs two ranks", text);
    for (size_t i = 0; i < words.count; i++) {
        uint64_t rank = 0;
        if (!text_to_number(words.items[i], (uint64_t)ranks - 1, &rank))
            return error_set(error, "'%s' is not a rank from 0 to %d", words.items[i], ranks - 1);
        if (is_taken[rank])
            return error_set(error, "rank %s stands twice on one line", words.items[i]);
        is_taken[rank] = true;
        order->members[order->size++] = (int)rank;
    }
    return 0;
}

int orders_parse(const char *line, int ranks, struct orders *orders, struct error *error)
{
    AUTO(string_list) groups = {0};
    AUTO_FREE bool *is_taken = xcalloc((size_t)ranks, sizeof(*is_taken));
    *orders = (struct orders){0};
    text_split(line, " \t\r\n", &groups);
    for (size_t i = 0; i < groups.count; i++)
        if (parse_group(groups.items[i], ranks, is_taken, APPEND(orders->items, orders->count),
                        error) < 0)
            return error_set(error, "--groups: %s", error->text);
    return 0;
}

void orders_release(struct orders *orders)
{
    for (size_t i = 0; i < orders->count; i++)
        free(orders->items[i].members);
    free(orders->items);
    *orders = (struct orders){0};
}
