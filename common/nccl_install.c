#include "common/nccl_install.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/files.h"
#include "common/libraries.h"
#include "common/text.h"

static char *first_home_with(const struct string_list *homes, const char *file)
{
    char *home = NULL;
    for (size_t i = 0; i < homes->count && !home; i++) {
        AUTO_FREE char *path = xformat("%s/%s", homes->items[i], file);
        home = access(path, R_OK) == 0 ? xstrdup(homes->items[i]) : NULL;
    }
    return home;
}

char *cuda_home_find(const struct string_list *variables)
{
    static const char *const usual[] = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"};
    AUTO(string_list) homes = {0};
    AUTO(string_list) programs = {0};
    search_path_split(variables_get(variables, "CUDA_HOME"), NULL, &homes);
    search_path_split(variables_get(variables, "CUDA_PATH"), NULL, &homes);
    search_path_split(variables_get(variables, "PATH"), NULL, &programs);
    AUTO_FREE char *compiler_folder = first_home_with(&programs, "nvcc");
    if (compiler_folder)
        string_list_adopt(&homes, path_parent(compiler_folder));
    paths_matching(usual, COUNT_OF(usual), &homes);
    return first_home_with(&homes, "include/cuda_runtime.h");
}

bool nccl_describe(char *library, struct nccl_install *nccl)
{
    *nccl = (struct nccl_install){.library = library};
    if (!library)
        return false;
    char *version = binary_text_after(library, "NCCL version ");
    nccl->version = version ? version : xstrdup("unknown");
    /* One level up, or two from a folder such as lib/x86_64-linux-gnu. */
    AUTO_FREE char *folder = path_parent(library);
    AUTO_FREE char *parent = path_parent(folder);
    AUTO(string_list) homes = {0};
    string_list_add(&homes, parent);
    if (strstr(path_name(folder), "-linux-"))
        string_list_adopt(&homes, path_parent(parent));
    if (text_starts_with(library, "/lib"))
        string_list_add(&homes, "/usr");
    nccl->home = first_home_with(&homes, "include/nccl.h");
    return true;
}

static void add_library_folders(const char *home, struct string_list *folders)
{
    string_list_addf(folders, "%s/lib", home);
    string_list_addf(folders, "%s/lib64", home);
    string_list_add(folders, home);
}

bool nccl_find(const struct string_list *variables, const char *home, const char *prefix,
               struct nccl_install *nccl)
{
    static const char *const usual[] = {"/usr/local/cuda", "/usr/local/nccl*", "/opt/nccl*",
                                        "/opt/nccl*/build"};
    AUTO(library_search) search = {0};
    AUTO(string_list) homes = {0};
    AUTO(string_list) folders = {0};
    char *listed = NULL;
    if (*home) {
        string_list_add(&homes, home);
    } else {
        search_path_split(variables_get(variables, "LD_LIBRARY_PATH"), prefix, &search.folders);
        listed = library_find(&search, NULL, NCCL_LIBRARY);
        search_path_split(variables_get(variables, "NCCL_HOME"), prefix, &homes);
        search_path_split(variables_get(variables, "CUDA_HOME"), prefix, &homes);
        paths_matching(usual, COUNT_OF(usual), &homes);
    }
    for (size_t i = 0; i < homes.count; i++)
        add_library_folders(homes.items[i], &folders);
    bool found = nccl_describe(listed ? listed : library_in(&folders, NCCL_LIBRARY), nccl);
    nccl->is_unlisted = found && !listed;
    return found;
}

void nccl_install_release(struct nccl_install *nccl)
{
    free(nccl->library);
    free(nccl->version);
    free(nccl->home);
    *nccl = (struct nccl_install){0};
}
