
#include "common/files.h"
#include "tree.h"

char *source_cache_path(const struct operation *operation, const char *store_name, const char *file)
{
    AUTO_FREE char *name = xformat("cache/%s/%s", store_name, file);
    return state_path(operation->state, name);
}

char *source_cache_folder(const struct operation *operation, const char *store_name,
                          struct error *error)
{
    AUTO_FREE char *name = xformat("cache/%s", store_name);
    return state_writable_folder(operation->state, name, error);
}

void source_cache_load(const struct operation *operation, const char *store_name, const char *file,
                       struct manifest *known)
{
    AUTO_FREE char *path = source_cache_path(operation, store_name, file);
    if (!operation->verify)
        manifest_cache_load(path, known);
}

void source_cache_keep_only(const struct operation *operation,
                            const struct string_list *store_names)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    AUTO_FREE char *cache = state_path(operation->state, "cache");
    folder_list(cache, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", cache, names.items[i]);
        if (!string_list_contains(store_names, names.items[i]))
            tree_remove(path, &ignored);
    }
}
