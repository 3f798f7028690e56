/* The changes that were or would be made, folded over hosts. */
#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/commands.h"
#include "common/hostlist.h"
#include "common/protocol.h"
#include "common/units.h"

static char *hosts_with(const struct fleet *fleet, const char *change, size_t *count)
{
    struct string_list names = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (string_list_contains(&fleet_node(fleet, i)->changes, change))
            string_list_add(&names, fleet_node(fleet, i)->host->name);
    char *folded = hostlist_fold(&names);
    *count += names.count;
    string_list_release(&names);
    return folded;
}

static void print_statuses(const struct fleet *fleet)
{
    struct buffer line = {0};
    for (enum node_status status = NODE_OK; status <= NODE_UNREACHABLE; status++) {
        struct string_list names = {0};
        for (size_t i = 0; i < fleet_size(fleet); i++)
            if (fleet_node(fleet, i)->status == status)
                string_list_add(&names, fleet_node(fleet, i)->host->name);
        char *folded = hostlist_fold(&names);
        if (names.count)
            buffer_printf(&line, "%s%s: %s", line.size ? "; " : "", node_status_name(status),
                          folded);
        free(folded);
        string_list_release(&names);
    }
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", buffer_text(&line));
    buffer_release(&line);
}

void plan_print(const struct fleet *fleet, bool dry_run)
{
    struct string_list changes = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct string_list *own = &fleet_node(fleet, i)->changes;
        for (size_t j = 0; j < own->count; j++)
            if (!string_list_contains(&changes, own->items[j]))
                string_list_add(&changes, own->items[j]);
    }
    size_t added = 0;
    size_t updated = 0;
    size_t removed = 0;
    for (size_t i = 0; i < changes.count; i++) {
        const char *change = changes.items[i];
        bool adds = *change == CHANGE_ADD;
        bool removes = *change == CHANGE_REMOVE;
        char *hosts = hosts_with(fleet, change, adds ? &added : removes ? &removed : &updated);
        if (dry_run)
            console_print(STDOUT_FILENO,
                          adds      ? STYLE_GOOD
                          : removes ? STYLE_BAD
                                    : STYLE_WARNING,
                          "  %s on %s\n", change, hosts);
        else
            console_note(VERBOSITY_VERBOSE, "  %s on %s", change, hosts);
        free(hosts);
    }
    size_t usable = fleet_usable_count(fleet);
    if (!dry_run && usable)
        print_statuses(fleet);
    else if (dry_run && changes.count)
        console_print(STDOUT_FILENO, STYLE_PLAIN,
                      "Plan: %zu to add, %zu to change, %zu to remove.\n", added, updated, removed);
    else if (usable)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "No changes on %zu host%s.\n", usable,
                      plural(usable));
    string_list_release(&changes);
}
