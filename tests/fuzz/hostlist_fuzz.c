/* Any text is refused, or expands to hosts that fold and expand again to the same hosts. */
#include <stdlib.h>
#include <string.h>

#include "config/hostlist.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct string_list entries = {0};
    struct string_list again = {0};
    struct error error;
    if (hostlist_expand(text, &entries, &error) == 0) {
        char *folded = hostlist_fold_in_order(&entries);
        require(entries.count <= HOSTLIST_MAX_HOSTS);
        require(hostlist_expand(folded, &again, &error) == 0);
        free(folded);
    }
    require(again.count == entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        require(strcmp(entries.items[i], again.items[i]) == 0);
        require(entries.items[i][0] != '-' && !strpbrk(entries.items[i], " /;$`'\"\\"));
    }
    string_list_release(&entries);
    string_list_release(&again);
    free(text);
    return 0;
}
