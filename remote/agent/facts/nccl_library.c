/* The NCCL that ranks would load, and its network plug-in. */

#include "common/files.h"
#include "common/libraries.h"
#include "common/text.h"
#include "nccl_settings.h"

/* NCCL_NET_PLUGIN lists paths, libraries' names, or the X of libnccl-net-X.so. */
static char *find_plugin(const struct fact_writer *writer, const char *library,
                         const struct string_list *folders)
{
    AUTO_FREE char *setting =
        nccl_setting(writer->variables, writer->call->site->home, "NCCL_NET_PLUGIN");
    AUTO(string_list) names = {0};
    AUTO(library_search) search = {0};
    text_split(setting && *setting ? setting : "libnccl-net.so", ",", &names);
    string_list_extend(&search.folders, folders);
    if (library)
        string_list_adopt(&search.folders, path_parent(library));
    char *path = NULL;
    for (size_t i = 0; i < names.count && !path; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *long_name = xformat("libnccl-net-%s.so", name);
        if (*name == '/')
            path = binary_is_native(name) ? xstrdup(name) : NULL;
        else if (!(path = library_find(&search, NULL, name)))
            path = library_find(&search, NULL, long_name);
    }
    return path;
}

void put_nccl_library(struct fact_writer *writer, const char *library,
                      const struct string_list *folders, bool with_variable_names)
{
    AUTO_FREE char *plugin = find_plugin(writer, library, folders);
    fact_put(writer, plugin ? plugin : "none", "nccl/plugin");
    if (!library)
        return;
    AUTO_FREE char *version = binary_text_after(library, "NCCL version ");
    fact_put(writer, library, "nccl/path");
    if (version)
        fact_put(writer, version, "nccl/version");
    if (with_variable_names) {
        AUTO_FREE char *names = binary_names_starting(library, "NCCL_");
        fact_put(writer, names, "nccl/variables");
    }
}
