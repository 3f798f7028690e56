/* Running a build command in a copy of its source, and sending back what it made. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/prefix.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/inventory.h"
#include "common/libraries.h"
#include "common/manifest.h"
#include "common/text.h"

struct build {
    const char *prefix;
    char *source;
    char *result; /* holds the next two */
    char *output;
    char *libraries;
    struct library_search search;
    struct string_list seen_libraries;
};

/* Every copy gets one time, or make would go by the order in which files were copied. */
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
    AUTO(string_list) names = {0};
    if (folder_make(to, 0755, error) < 0 || folder_list(from, &names, error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *original = xformat("%s/%s", from, names.items[i]);
        AUTO_FREE char *copy = xformat("%s/%s", to, names.items[i]);
        AUTO_FREE char *target = link_read(original);
        struct stat status;
        bool is_folder = stat(original, &status) == 0 && S_ISDIR(status.st_mode);
        if ((target ? link_replace(copy, target, error)
                    : (is_folder ? copy_folder : copy_file)(original, copy, time, error)) < 0)
            return -1;
    }
    return 0;
}

static int run_command(const struct build *build, const char *command,
                       struct string_list *variables, struct error *error)
{
    cpu_set_t cores;
    AUTO_FREE char *jobs =
        xformat("%d", sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1);
    if (!variables_get(variables, "JOBS"))
        variables_set(variables, "JOBS", jobs);
    variables_set(variables, "OUT", build->output);
    pid_t child = fork();
    if (child == 0) {
        struct string_list words = {0};
        text_split("/bin/sh -c", " ", &words);
        string_list_add(&words, command);
        /* Our output carries the result, so all that the command prints is diagnostics. */
        dup2(STDERR_FILENO, STDOUT_FILENO);
        if (chdir(build->source) < 0)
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
static bool is_sent_to_all(const struct build *build, const char *path)
{
    const char *below =
        text_starts_with_folder(path, build->prefix) ? path + strlen(build->prefix) : "";
    return text_starts_with_folder(below, "/artifacts") ||
           text_starts_with_folder(below, "/" MPI_TREE) ||
           text_starts_with_folder(below, "/" NCCL_TREE);
}

/*
 * What the result was linked against may exist on this host alone, so it goes along. `inherited`
 * is the DT_RPATH of the files that load this one.
 */
static int gather_libraries(struct build *build, const char *path,
                            const struct string_list *inherited, struct error *error)
{
    AUTO(binary) binary = {0};
    AUTO(string_list) run_path = {0};
    if (!binary_read(path, &binary))
        return 0;
    AUTO_FREE char *origin = path_parent(path);
    run_path_expand(&binary, origin, &run_path);
    if (!binary.has_runpath)
        string_list_extend(&run_path, inherited);
    for (size_t i = 0; i < binary.need_count; i++) {
        const char *name = binary.needs[i].library;
        if (!library_is_sent_alone(library_kind_of(name)) ||
            string_list_contains(&build->seen_libraries, name))
            continue;
        AUTO_FREE char *found = library_find(&build->search, &run_path, name);
        AUTO_FREE char *copy = xformat("%s/%s", build->libraries, name);
        if (!found || is_sent_to_all(build, found))
            continue;
        string_list_add(&build->seen_libraries, name);
        if ((!text_starts_with_folder(found, build->output) &&
             copy_file(found, copy, 0, error) < 0) ||
            gather_libraries(build, found, binary.has_runpath ? inherited : &run_path, error) < 0)
            return -1;
    }
    return 0;
}

static int complete_result(struct build *build, struct manifest *made, struct error *error)
{
    AUTO(manifest) output = {0};
    if (manifest_scan(build->result, &(struct scan_options){0}, &output, error) < 0)
        return -1;
    const struct manifest_entry *root = manifest_find(&output, BUILD_OUTPUT);
    if (!root || root->type != ENTRY_FOLDER || output.count <= 2)
        return error_set(error, "the command left nothing in the folder $OUT");
    for (size_t i = 0; i < output.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", build->result, output.entries[i].path);
        if (output.entries[i].type == ENTRY_SPECIAL)
            return error_set(error, "%s is a socket, pipe or device", path);
        if (output.entries[i].type == ENTRY_FILE &&
            gather_libraries(build, path, &(struct string_list){0}, error) < 0)
            return -1;
    }
    return manifest_scan(build->result, &(struct scan_options){.known = &output}, made, error);
}

static int send_result(struct build *build, struct error *error)
{
    AUTO(manifest) made = {0};
    AUTO(buffer) encoded = {0};
    if (complete_result(build, &made, error) < 0)
        return -1;
    manifest_encode(&made, false, &encoded);
    if (frame_write(STDOUT_FILENO, 0, 0, encoded.data, encoded.size) < 0)
        return error_errno(error, "cannot send the result");
    for (size_t i = 0; i < made.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", build->result, made.entries[i].path);
        if (made.entries[i].type == ENTRY_FILE &&
            copy_to_descriptor(path, made.entries[i].size, STDOUT_FILENO) < 0)
            return error_errno(error, "cannot send %s", path);
    }
    return 0;
}

static void prepare_search(struct build *build, const struct string_list *variables)
{
    struct string_list *folders = &build->search.folders;
    const char *cuda = variables_get(variables, "CUDA_HOME");
    string_list_addf(folders, "%s/lib", build->output);
    string_list_addf(folders, "%s/lib64", build->output);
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
    AUTO_FREE char *artifacts = xformat("%s/artifacts", call->site->prefix);
    for (size_t i = 0; i < COUNT_OF(search_paths); i++) {
        AUTO(string_list) folders = {0};
        const char *listed = variables_get(&variables, search_paths[i]);
        search_path_split(listed, artifacts, &folders);
        AUTO_FREE char *others = string_list_join(&folders, ":");
        if (listed)
            variables_set(&variables, search_paths[i], others);
    }
    environment_apply(environment, &variables);
    return variables;
}

int task_build(struct task_call *call, struct error *error)
{
    static struct build build;
    AUTO(build_request) request = build_request_get(&call->arguments);
    AUTO(string_list) variables = get_variables(call, &request.environment);
    AUTO_FREE char *original = xformat("%s/%s", call->site->prefix, request.source);
    AUTO_FREE char *root = prefix_host_path(call->site, BUILD_FOLDER);
    build.prefix = call->site->prefix;
    build.source = xformat("%s/source", root);
    build.result = xformat("%s/result", root);
    build.output = xformat("%s/" BUILD_OUTPUT, build.result);
    build.libraries = xformat("%s/" BUILD_LIBRARIES, build.result);
    prepare_search(&build, &variables);

    int result = -1;
    if (tree_remove(root, error) == 0 &&
        copy_folder(original, build.source, time(NULL) - 1, error) == 0 &&
        folder_make(build.output, 0755, error) == 0 &&
        folder_make(build.libraries, 0755, error) == 0 &&
        run_command(&build, request.command, &variables, error) == 0)
        result = send_result(&build, error);
    struct error ignored;
    tree_remove(root, &ignored);
    return result;
}
