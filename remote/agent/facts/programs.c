/* Whether a program that the cluster file names by its path can start here. */
#include "programs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/open_mpi.h"

enum {
    MAX_LIBRARIES = 300
};

struct loader {
    struct library_search search;
    struct string_list seen;
    struct string_list lacking;
    struct string_list run_path; /* of all files so far, which errs on the side of finding */
};

static void load_needs(struct loader *loader, const char *path, const struct binary *binary);

static void load(struct loader *loader, const struct binary_need *need)
{
    AUTO_FREE char *path = strchr(need->library, '/')
                               ? xstrdup(need->library)
                               : library_find(&loader->search, &loader->run_path, need->library);
    AUTO(binary) library = {0};
    if (!path || !binary_read(path, &library))
        string_list_add(&loader->lacking, need->library);
    else
        load_needs(loader, path, &library);
    for (size_t i = need->versions.count; i-- > 0 && library.defined_versions.count;) {
        if (!string_list_contains(&library.defined_versions, need->versions.items[i])) {
            string_list_addf(&loader->lacking, "%s(%s)", need->library, need->versions.items[i]);
            break;
        }
    }
}

static void load_needs(struct loader *loader, const char *path, const struct binary *binary)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *origin = path_parent(real ? real : path);
    run_path_expand(binary, origin, &loader->run_path);
    /* A file's own needs are claimed first, since it may ask for newer versions than theirs do. */
    AUTO_FREE bool *is_new = xcalloc(binary->need_count + 1, sizeof(*is_new));
    for (size_t i = 0; i < binary->need_count && loader->seen.count < MAX_LIBRARIES; i++) {
        is_new[i] = !string_list_contains(&loader->seen, binary->needs[i].library);
        if (is_new[i])
            string_list_add(&loader->seen, binary->needs[i].library);
    }
    for (size_t i = 0; i < binary->need_count; i++)
        if (is_new[i])
            load(loader, &binary->needs[i]);
}

void put_program(struct fact_writer *writer, unsigned index, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    fact_put(writer,
             !exists                  ? PROGRAM_ABSENT
             : access(path, X_OK) < 0 ? PROGRAM_NOT_EXECUTABLE
                                      : PROGRAM_PRESENT,
             "program/%u/state", index);
    struct binary binary;
    if (!binary_read(path, &binary))
        return;
    struct loader loader = {0};
    search_path_split(variables_get(writer->variables, "LD_LIBRARY_PATH"), NULL,
                      &loader.search.folders);
    load_needs(&loader, path, &binary);
    AUTO_FREE char *lacking = string_list_join(&loader.lacking, ", ");
    fact_put(writer, lacking, "program/%u/lacks", index);
    fact_put(writer, mpi_use_of(path), "program/%u/mpi", index);
    library_search_release(&loader.search);
    string_list_release(&loader.seen);
    string_list_release(&loader.lacking);
    string_list_release(&loader.run_path);
    binary_release(&binary);
}
