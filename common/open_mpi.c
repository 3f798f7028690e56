#include "common/open_mpi.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/text.h"

/* Packages often keep it off the PATH. */
static const char *const usual_folders[] = {
    "/usr/local/bin",
    "/usr/bin",
    "/usr/local/mpi/bin",
    "/usr/lib64/openmpi/bin",
    "/usr/mpi/gcc/openmpi*/bin",
    "/opt/hpcx*/ompi/bin",
    "/opt/amazon/openmpi/bin", /* which a login there gets, beside an openmpi5 */
    "/opt/amazon/openmpi*/bin",
    "/opt/openmpi*/bin",
};

/* On Debian, plain mpirun may be MPICH's. */
static const char *const launcher_names[] = {"mpirun.openmpi", "mpirun"};

#define OWN_PMIX "/lib/openmpi/mca_pmix_pmix3x.so"

/*
 * A prefix alone is not enough: distributions fix each folder when they build. PMIx is redirected
 * only where it came along. Layouts are stored, so add rows at the end.
 */
static const struct {
    const char *variable;
    const char *path; /* NULL unsets it */
    const char *witness;
} places[] = {
    {"OPAL_PREFIX", "", "/share/openmpi"},
    {"OPAL_BINDIR", "/bin", "/share/openmpi"},
    {"OPAL_PKGDATADIR", "/share/openmpi", "/share/openmpi"},
    {"OPAL_LIBDIR", "/lib", "/lib/openmpi"},
    {"OPAL_PKGLIBDIR", "/lib/openmpi", "/lib/openmpi"},
    {"OMPI_MCA_mca_base_component_path", "/lib/openmpi", "/lib/openmpi"},
    {"OPAL_SYSCONFDIR", "/etc", "/etc/openmpi-mca-params.conf"},
    {"OPAL_INCLUDEDIR", "/include", "/include/mpi.h"},
    {"PMIX_PREFIX", "", "/share/pmix"},
    {"PMIX_MCA_mca_base_component_path", "/lib/pmix", "/lib/pmix"},
    {"PRTE_PREFIX", "", "/bin/prted"},
    {"OMPI_PRTERUN", "/bin/prterun", "/bin/prterun"},
    /* With its own PMIx, mpirun copies OPAL_ variables to these and hands them to every rank. One
     * with another home then hangs in MPI_Init on the conflict. */
    {"PMIX_INSTALL_PREFIX", NULL, OWN_PMIX},
    {"PMIX_BINDIR", NULL, OWN_PMIX},
    {"PMIX_PKGDATADIR", NULL, OWN_PMIX},
    {"PMIX_LIBDIR", NULL, OWN_PMIX},
    {"PMIX_PKGLIBDIR", NULL, OWN_PMIX},
    {"PMIX_SYSCONFDIR", NULL, OWN_PMIX},
    {"PMIX_INCLUDEDIR", NULL, OWN_PMIX},
};

bool mpi_home_is_system(const char *home)
{
    return strcmp(home, "/usr") == 0 || strcmp(home, "/") == 0;
}

bool mpi_is_version_4(const char *version)
{
    return text_starts_with(version, "4.");
}

static bool mentions(const char *program, const char *text)
{
    AUTO_FREE char *rest = binary_text_after(program, text);
    return rest;
}

const char *mpi_use_of(const char *program)
{
    AUTO(binary) binary = {0};
    bool may_use = !binary_read(program, &binary);
    for (size_t i = 0; i < binary.need_count; i++)
        may_use |= text_starts_with(binary.needs[i].library, "libmpi");

    /* One that has MPI built in holds its messages. */
    if (may_use || mentions(program, "MPI_Init"))
        return PROGRAM_MAY_USE_MPI;
    return mentions(program, "# nThread") && mentions(program, "stepbytes")
               ? PROGRAM_NCCL_TESTS_WITHOUT_MPI
               : PROGRAM_WITHOUT_MPI;
}

bool mpi_layout_has_prted(unsigned layout)
{
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (strcmp(places[i].witness, "/bin/prted") == 0)
            return layout >> i & 1;
    return false;
}

unsigned mpi_layout(const char *home)
{
    unsigned layout = 0;
    for (size_t i = 0; i < COUNT_OF(places) && !mpi_home_is_system(home); i++) {
        AUTO_FREE char *witness = xformat("%s%s", home, places[i].witness);
        layout |= (unsigned)(access(witness, F_OK) == 0) << i;
    }
    return layout;
}

void mpi_relocate(const char *home, unsigned layout, struct environment *environment)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!(layout >> i & 1))
            continue;
        AUTO_FREE char *value = places[i].path ? xformat("%s%s", home, places[i].path) : NULL;
        environment_add(environment, value ? ENV_SET_TEXT : ENV_UNSET, places[i].variable,
                        value ? value : "");
    }
}

bool mpi_is_relocation_variable(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (strcmp(name, places[i].variable) == 0)
            return true;
    return false;
}

struct string_list mpi_variables(const char *home, const struct string_list *variables,
                                 const char *prefix)
{
    struct string_list own = {0};
    AUTO(string_list) folders = {0};
    for (size_t i = 0; i < variables->count; i++)
        if (!prefix || !strstr(variables->items[i], prefix))
            string_list_add(&own, variables->items[i]);
    if (!mpi_home_is_system(home)) {
        string_list_addf(&folders, "%s/lib", home);
        string_list_addf(&folders, "%s/lib64", home);
    }
    search_path_split(variables_get(variables, "LD_LIBRARY_PATH"), prefix, &folders);
    AUTO_FREE char *search_path = string_list_join(&folders, ":");
    variables_set(&own, "LD_LIBRARY_PATH", search_path);
    AUTO(environment) relocation = {0};
    mpi_relocate(home, mpi_layout(home), &relocation);
    environment_apply(&relocation, &own);
    return own;
}

static char *ask_version(const char *mpirun, const struct string_list *variables, struct memo *memo)
{
    AUTO(string_list) words = {0};
    string_list_add(&words, mpirun);
    string_list_add(&words, "--version");
    AUTO_FREE char *text =
        memo_ask(memo, &words, variables, variables_get(variables, "LD_LIBRARY_PATH"));
    const char *found = text ? strstr(text, "(Open MPI) ") : NULL;
    found = found || !text ? found : strstr(text, "(OpenRTE) ");
    found = found ? strchr(found, ')') + 2 : NULL;
    return found ? xstrndup(found, strcspn(found, " \r\n")) : NULL;
}

static char *home_of(const char *mpirun)
{
    AUTO_FREE char *real = realpath(mpirun, NULL);
    AUTO_FREE char *folder = path_parent(real ? real : mpirun);
    return path_parent(folder);
}

bool mpi_find(const struct string_list *variables, const char *home, const char *prefix,
              struct memo *memo, struct mpi_install *mpi)
{
    AUTO(string_list) folders = {0};
    *mpi = (struct mpi_install){0};
    if (*home) {
        string_list_addf(&folders, "%s/bin", home);
    } else {
        search_path_split(variables_get(variables, "PATH"), prefix, &folders);
        paths_matching(usual_folders, COUNT_OF(usual_folders), &folders);
    }
    for (size_t i = 0; i < folders.count * COUNT_OF(launcher_names) && !mpi->version; i++) {
        AUTO_FREE char *mpirun = xformat("%s/%s", folders.items[i / COUNT_OF(launcher_names)],
                                         launcher_names[i % COUNT_OF(launcher_names)]);
        if (access(mpirun, X_OK) == 0) {
            AUTO_FREE char *its_home = *home ? xstrdup(home) : home_of(mpirun);
            AUTO(string_list) own = mpi_variables(its_home, variables, *home ? NULL : prefix);
            char *version = ask_version(mpirun, &own, memo);
            if (version)
                *mpi = (struct mpi_install){xstrdup(mpirun), xstrdup(its_home), version};
        }
    }
    return mpi->version;
}

void mpi_install_release(struct mpi_install *mpi)
{
    free(mpi->mpirun);
    free(mpi->home);
    free(mpi->version);
    *mpi = (struct mpi_install){0};
}
