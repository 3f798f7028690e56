/* Running a build command in a copy of its source, and sending back what it made. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../copy.h"
#include "../prefix.h"
#include "../processes.h"
#include "../tasks.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/manifest.h"
#include "common/text.h"

struct workshop {
    const char *prefix;
    char *source;
    char *result; /* holds the next two */
    char *output;
    char *libraries;
    struct library_search search;
    struct string_list seen_libraries;
};

/* Every copy gets one time, or make would judge by the order in which files were copied. */
static int copy_file(const char *from, const char *to, time_t time, struct error *error)
{
    struct stat status;
    if (stat(from, &status) < 0 ||
        copy_to_file(from, (uint64_t)status.st_size, to, (status.st_mode & 0777) | 0600) < 0)
        return error_errno(error, "cannot copy %s", from);
    utimensat(AT_FDCWD, to, (struct timespec[]){{time, 0}, {time, 0}}, 0);
    return 0;
}

static int copy_folder(const char *from, const char *to, time_t time, struct error *error)
{
    struct string_list names = {0};
    int result = folder_make(to, 0755, error) < 0 ? -1 : folder_list(from, &names, error);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        char *original = xformat("%s/%s", from, names.items[i]);
        char *copy = xformat("%s/%s", to, names.items[i]);
        char *target = link_read(original);
        struct stat status;
        if (target)
            result = link_replace(copy, target, error);
        else if (stat(original, &status) == 0 && S_ISDIR(status.st_mode))
            result = copy_folder(original, copy, time, error);
        else
            result = copy_file(original, copy, time, error);
        free(target);
        free(copy);
        free(original);
    }
    string_list_release(&names);
    return result;
}

static int run_command(const struct workshop *workshop, const char *command,
                       struct string_list *variables, struct error *error)
{
    cpu_set_t cores;
    char *jobs =
        xformat("%d", sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1);
    if (!variables_get(variables, "JOBS"))
        variables_set(variables, "JOBS", jobs);
    free(jobs);
    variables_set(variables, "OUT", workshop->output);
    pid_t child = fork();
    if (child == 0) {
        struct string_list words = {0};
        text_split("/bin/sh -c", " ", &words);
        string_list_add(&words, command);
        /* Our output carries the result, so all that the command prints is diagnostics. */
        dup2(STDERR_FILENO, STDOUT_FILENO);
        if (chdir(workshop->source) < 0)
            _exit(126);
        process_become(&words, variables);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_errno(error, "cannot start the command");
    return status ? error_set(error, "the command exited with status %d", exit_status_of(status))
                  : 0;
}

/* Whether it is in a tree that every host gets. */
static bool is_supplied(const struct workshop *workshop, const char *path)
{
    const char *below =
        text_starts_with_folder(path, workshop->prefix) ? path + strlen(workshop->prefix) : "";
    return text_starts_with_folder(below, "/artifacts") ||
           text_starts_with_folder(below, "/" MPI_TREE) ||
           text_starts_with_folder(below, "/" NCCL_TREE);
}

/*
 * What the result was linked against may exist on this host alone, so it goes along. `inherited`
 * is the DT_RPATH of the files that load this one.
 */
static int gather_libraries(struct workshop *workshop, const char *path,
                            const struct string_list *inherited, struct error *error)
{
    struct binary binary;
    struct string_list run_path = {0};
    if (!binary_read(path, &binary))
        return 0;
    char *origin = path_parent(path);
    run_path_expand(&binary, origin, &run_path);
    if (!binary.has_runpath)
        string_list_extend(&run_path, inherited);
    int result = 0;
    for (size_t i = 0; i < binary.need_count && result == 0; i++) {
        const char *name = binary.needs[i].library;
        enum library_kind kind = library_kind_of(name);
        if (!library_travels_alone(kind) || string_list_contains(&workshop->seen_libraries, name))
            continue;
        char *found = library_find(&workshop->search, &run_path, name);
        char *copy = xformat("%s/%s", workshop->libraries, name);
        if (found && !is_supplied(workshop, found)) {
            string_list_add(&workshop->seen_libraries, name);
            if (!text_starts_with_folder(found, workshop->output))
                result = copy_file(found, copy, 0, error);
            if (result == 0)
                result = gather_libraries(workshop, found,
                                          binary.has_runpath ? inherited : &run_path, error);
        }
        free(copy);
        free(found);
    }
    free(origin);
    string_list_release(&run_path);
    binary_release(&binary);
    return result;
}

static int complete_result(struct workshop *workshop, struct manifest *made, struct error *error)
{
    struct manifest output = {0};
    int result = manifest_scan(workshop->result, &(struct scan_options){0}, &output, error);
    const struct manifest_entry *root = manifest_find(&output, BUILD_OUTPUT);
    if (result == 0 && (!root || root->type != ENTRY_FOLDER || output.count <= 2))
        result = error_set(error, "the command left nothing in the folder $OUT");
    for (size_t i = 0; i < output.count && result == 0; i++) {
        char *path = xformat("%s/%s", workshop->result, output.entries[i].path);
        if (output.entries[i].type == ENTRY_SPECIAL)
            result = error_set(error, "%s is a socket, pipe or device", path);
        else if (output.entries[i].type == ENTRY_FILE)
            result = gather_libraries(workshop, path, &(struct string_list){0}, error);
        free(path);
    }
    if (result == 0)
        result =
            manifest_scan(workshop->result, &(struct scan_options){.known = &output}, made, error);
    manifest_release(&output);
    return result;
}

static int send_result(struct workshop *workshop, struct error *error)
{
    struct manifest made = {0};
    struct buffer encoded = {0};
    int result = complete_result(workshop, &made, error);
    manifest_encode(&made, false, &encoded);
    if (result == 0 && frame_write(STDOUT_FILENO, 0, 0, encoded.data, encoded.size) < 0)
        result = error_errno(error, "cannot send the result");
    for (size_t i = 0; i < made.count && result == 0; i++) {
        char *path = xformat("%s/%s", workshop->result, made.entries[i].path);
        if (made.entries[i].type == ENTRY_FILE &&
            copy_to_descriptor(path, made.entries[i].size, STDOUT_FILENO) < 0)
            result = error_errno(error, "cannot send %s", path);
        free(path);
    }
    buffer_release(&encoded);
    manifest_release(&made);
    return result;
}

static void prepare_search(struct workshop *workshop, const struct string_list *variables)
{
    struct string_list *folders = &workshop->search.folders;
    const char *cuda = variables_get(variables, "CUDA_HOME");
    string_list_addf(folders, "%s/lib", workshop->output);
    string_list_addf(folders, "%s/lib64", workshop->output);
    search_path_split(variables_get(variables, "LD_LIBRARY_PATH"), NULL, folders);
    if (cuda && *cuda) {
        string_list_addf(folders, "%s/lib64", cuda);
        string_list_addf(folders, "%s/lib", cuda);
    }
}

/* A login that loads env.sh lists every artifact, the last result of this build among them. */
static struct string_list get_variables(const struct task_call *call,
                                        const struct environment *environment)
{
    static const char *const search_paths[] = {"PATH", "LD_LIBRARY_PATH"};
    struct string_list variables = variables_of_process();
    char *artifacts = xformat("%s/artifacts", call->site->prefix);
    for (size_t i = 0; i < COUNT_OF(search_paths); i++) {
        struct string_list folders = {0};
        const char *listed = variables_get(&variables, search_paths[i]);
        search_path_split(listed, artifacts, &folders);
        char *others = string_list_join(&folders, ":");
        if (listed)
            variables_set(&variables, search_paths[i], others);
        free(others);
        string_list_release(&folders);
    }
    environment_apply(environment, &variables);
    free(artifacts);
    return variables;
}

int task_build(struct task_call *call, struct error *error)
{
    static struct workshop workshop;
    AUTO(build_request) request = build_request_get(&call->arguments);
    AUTO(string_list) variables = get_variables(call, &request.environment);
    char *original = xformat("%s/%s", call->site->prefix, request.source);
    char *root = prefix_host_path(call->site, BUILD_FOLDER);
    workshop.prefix = call->site->prefix;
    workshop.source = xformat("%s/source", root);
    workshop.result = xformat("%s/result", root);
    workshop.output = xformat("%s/" BUILD_OUTPUT, workshop.result);
    workshop.libraries = xformat("%s/" BUILD_LIBRARIES, workshop.result);
    prepare_search(&workshop, &variables);

    int result = -1;
    if (tree_remove(root, error) == 0 &&
        copy_folder(original, workshop.source, time(NULL) - 1, error) == 0 &&
        folder_make(workshop.output, 0755, error) == 0 &&
        folder_make(workshop.libraries, 0755, error) == 0 &&
        run_command(&workshop, request.command, &variables, error) == 0)
        result = send_result(&workshop, error);
    struct error ignored;
    tree_remove(root, &ignored);
    free(root);
    free(original);
    return result;
}
