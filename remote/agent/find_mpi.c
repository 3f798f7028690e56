/* Finds the host's Open MPI, also where a package keeps it off the PATH. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "processes.h"
#include "tasks.h"

static const char *const usual_folders[] = {
    "/usr/local/bin",
    "/usr/bin",
    "/usr/local/mpi/bin",
    "/usr/lib64/openmpi/bin",
    "/usr/mpi/gcc/openmpi*/bin",
    "/opt/hpcx*/ompi/bin",
    "/opt/amazon/openmpi*/bin",
    "/opt/openmpi*/bin",
};

/* On Debian, plain mpirun may be MPICH's. */
static const char *const launcher_names[] = {"mpirun.openmpi", "mpirun"};

static char *ask_version(const char *mpirun, const char *home, const struct string_list *variables)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return NULL;
    pid_t child = fork();
    if (child == 0) {
        struct string_list words = {0};
        struct string_list own = *variables;
        struct environment libraries = {0};
        environment_add(&libraries, ENV_KEEP_LISTED, "LD_LIBRARY_PATH", xformat("%s/lib", home));
        environment_apply(&libraries, &own);
        string_list_add(&words, mpirun);
        string_list_add(&words, "--version");
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        process_become(&words, &own);
    }
    close(output[1]);
    char text[4096] = {0};
    read_full(output[0], text, sizeof(text) - 1);
    close(output[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    const char *found = strstr(text, "(Open MPI) ");
    found = found ? found : strstr(text, "(OpenRTE) ");
    if (!found)
        return NULL;
    found = strchr(found, ')') + 2;
    return xstrndup(found, strcspn(found, " \r\n"));
}

static bool try_launcher(struct task_call *call, const char *folder, const char *name,
                         const struct string_list *variables)
{
    char *mpirun = xformat("%s/%s", folder, name);
    char *real = access(mpirun, X_OK) == 0 ? realpath(mpirun, NULL) : NULL;
    char *version = NULL;
    if (real) {
        char *real_folder = path_parent(real);
        char *home = path_parent(real_folder);
        version = ask_version(mpirun, home, variables);
        if (version) {
            wire_put_text(&call->output, mpirun);
            wire_put_text(&call->output, home);
            wire_put_text(&call->output, version);
        }
        free(real_folder);
        free(home);
    }
    bool found = version;
    free(version);
    free(real);
    free(mpirun);
    return found;
}

/*
 * Arguments: the host's environment, and the one home to look in or "".
 * Output: mpirun's path, its home and its version; nothing if there is none.
 */
int task_find_mpi(struct task_call *call, UNUSED struct error *error)
{
    struct string_list variables = task_get_variables(call);
    const char *home = wire_get_text(&call->arguments);
    const char *search_path = variables_get(&variables, "PATH");
    struct string_list folders = {0};
    if (*home)
        string_list_addf(&folders, "%s/bin", home);
    else if (search_path)
        text_split(search_path, ":", &folders);
    for (size_t i = 0; i < COUNT_OF(usual_folders) && !*home; i++) {
        glob_t found = {0};
        if (glob(usual_folders[i], 0, NULL, &found) == 0)
            string_list_add(&folders, found.gl_pathv[found.gl_pathc - 1]);
        globfree(&found);
    }
    for (size_t i = 0; i < folders.count; i++)
        for (size_t name = 0; name < COUNT_OF(launcher_names); name++)
            if (try_launcher(call, folders.items[i], launcher_names[name], &variables))
                return 0;
    return 0;
}
