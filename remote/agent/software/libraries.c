/* Which of the libraries that our programs need the host has of its own. */

#include "common/libraries.h"
#include "../tasks.h"
#include "common/inventory.h"

static enum library_presence presence_of(const char *path, const struct string_list *versions)
{
    AUTO(binary) library = {0};
    if (!path || (versions->count && !binary_read(path, &library)))
        return LIBRARY_ABSENT;
    enum library_presence presence =
        versions_suffice(&library.defined_versions, versions) ? LIBRARY_PRESENT : LIBRARY_OUTDATED;
    return presence;
}

int task_find_libraries(struct task_call *call, UNUSED struct error *error)
{
    AUTO(environment) environment = message_get_environment(&call->arguments);
    AUTO(string_list) variables = login_variables(&environment);
    AUTO(library_search) search = {0};
    search_path_split(variables_get(&variables, "LD_LIBRARY_PATH"), call->site->prefix,
                      &search.folders);
    while (wire_more(&call->arguments)) {
        AUTO(library_request) library = library_request_get(&call->arguments);
        AUTO_FREE char *path = library_find(&search, &library.folders, library.name);
        wire_put_u8(&call->output, (uint8_t)presence_of(path, &library.versions));
    }
    return 0;
}
