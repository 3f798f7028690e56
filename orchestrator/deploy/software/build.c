/* Building on a host, once: the result is kept on the controller with a note of what made it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "build_task.h"
#include "common/files.h"
#include "common/protocol.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "private.h"

enum {
    SHOWN_LINES = 15
};

/* The lines of the note. */
enum {
    NOTE_INPUTS,
    NOTE_HOST,
    NOTE_TOOLS,
    NOTE_RESULT,
    NOTE_LINES,
};

static char *digest_of(struct buffer *text)
{
    struct digest digest = sha256_of(buffer_text(text), text->size);
    buffer_release(text);
    return xstrdup(digest_to_text(&digest).hex);
}

static char *inputs_of(const struct software *software, const struct build *build)
{
    struct buffer inputs = {0};
    char *gencode = nvcc_gencode(software->hosts);
    buffer_append(&inputs, &build->source->digest, sizeof(struct digest));
    buffer_printf(&inputs, "%s\n%s\n%s\n", build->command, build->host ? build->host : "", gencode);
    for (size_t i = 0; i < software->artifacts_at_hand && build->uses_artifacts; i++)
        buffer_append(&inputs, &software->artifacts[i].source.digest, sizeof(struct digest));
    buffer_printf(&inputs, "%u\n", chosen_mpi_major(software));
    for (enum package package = PACKAGE_MPI; package <= PACKAGE_NCCL; package++) {
        const char *version = software->choices[package].version;
        buffer_printf(&inputs, "%s\n", version ? version : "");
    }
    free(gencode);
    return digest_of(&inputs);
}

/* People change these all the time, and they tune a run, not a build. */
static bool is_run_time_variable(const char *name, const char *command)
{
    const char *end = strrchr(name, '_');
    if (!end || strstr(command, name) || strcmp(end, "_HOME") == 0 || strcmp(end, "_DIR") == 0 ||
        strcmp(end, "_ROOT") == 0)
        return false;
    return text_starts_with(name, "NCCL_") || text_starts_with(name, "OMPI_MCA_") ||
           text_starts_with(name, "UCX_") || strcmp(name, "CUDA_VISIBLE_DEVICES") == 0;
}

static char *tools_of(const struct software *software, const struct build *build,
                      const struct node *node)
{
    char *const *facts = inventory_of(software, node)->facts;
    struct buffer tools = {0};
    buffer_printf(&tools, "%s\n%s\n%s\n%s\n", facts[FACT_GLIBC_MINOR], facts[FACT_COMPILER],
                  facts[FACT_CUDA_HOME], facts[FACT_CUDA_COMPILER]);
    size_t count;
    struct variable *variables =
        cluster_variables(software->operation->cluster, node->host, NULL, &count);
    for (size_t i = 0; i < count; i++)
        if (!is_run_time_variable(variables[i].name, build->command))
            buffer_printf(&tools, "%s=%s\n", variables[i].name, variables[i].value);
    free(variables);
    return digest_of(&tools);
}

struct node *usable_node_named(const struct fleet *fleet, const char *name)
{
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        if (node_is_usable(node) && (!name || strcmp(node->host->name, name) == 0))
            return node;
    }
    return NULL;
}

struct loading {
    const struct operation *operation;
    struct supply *result;
    bool is_loaded;
};

static void load_aside(void *context)
{
    struct loading *loading = context;
    struct source *source = &loading->result->source;
    const struct operation *operation = loading->operation;
    char *folder = source_cache_path(operation, source->store_name, "built/" BUILD_OUTPUT);
    char *hashes = source_cache_path(operation, source->store_name, "built-hashes");
    struct manifest known = {0};
    struct error ignored;
    struct stat status;
    source_cache_load(operation, source->store_name, "built-hashes", &known);
    manifest_release(&source->manifest);
    loading->is_loaded =
        lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
        source_scan(folder, &(struct scan_options){.known = &known}, source, &ignored) == 0;
    if (loading->is_loaded && !operation->dry_run)
        manifest_cache_store(hashes, &source->manifest);
    free(source->folder);
    source->folder = loading->is_loaded ? xstrdup(folder) : NULL;
    manifest_release(&known);
    free(hashes);
    free(folder);
}

/* Makes the last build the result, if there has been one. */
static bool load(struct software *software, struct supply *result)
{
    struct loading loading = {software->operation, result, false};
    run_in_thread(software->operation, load_aside, &loading);
    if (!result->libraries)
        result->libraries = source_cache_path(software->operation, result->source.store_name,
                                              "built/" BUILD_LIBRARIES);
    return loading.is_loaded;
}

/* The tools of a host that is not at hand are taken to be the same. */
static bool is_current(const struct software *software, const struct build *build,
                       const char *inputs)
{
    const struct source *result = &build->result->source;
    char *path = source_cache_path(software->operation, result->store_name, "built-from");
    struct buffer text = {0};
    struct string_list note = {0};
    struct error ignored;
    file_read(path, 4096, &text, &ignored);
    text_split(buffer_text(&text), "\n", &note);
    bool current = note.count == NOTE_LINES && strcmp(note.items[NOTE_INPUTS], inputs) == 0 &&
                   strcmp(note.items[NOTE_RESULT], digest_to_text(&result->digest).hex) == 0;
    struct node *node =
        current ? usable_node_named(software->operation->fleet, note.items[NOTE_HOST]) : NULL;
    if (node) {
        char *tools = tools_of(software, build, node);
        current = strcmp(note.items[NOTE_TOOLS], tools) == 0;
        free(tools);
    }
    string_list_release(&note);
    buffer_release(&text);
    free(path);
    return current;
}

/* Takes over `value`, which may be NULL. */
static void offer_variable(struct environment *environment, const char *name, char *value)
{
    if (value && *value)
        environment_add(environment, ENV_SET_TEXT, name, value);
    free(value);
}

static void write_arguments(const struct software *software, const struct build *build,
                            struct buffer *arguments)
{
    const struct node *node = build->builder;
    const char *cuda = inventory_of(software, node)->facts[FACT_CUDA_HOME];
    struct environment environment = {0};
    offer_variable(&environment, "CUDA_HOME", xstrdup(cuda));
    offer_variable(&environment, "MPI_HOME", chosen_build_home(software, PACKAGE_MPI, node));
    offer_variable(&environment, "NCCL_HOME", chosen_build_home(software, PACKAGE_NCCL, node));
    offer_variable(&environment, "NVCC_GENCODE", nvcc_gencode(software->hosts));
    environment_for_build(software->operation, node, software->artifacts_at_hand, &environment);
    char *cuda_programs = xformat("%s/bin", cuda);
    if (*cuda)
        environment_add(&environment, ENV_KEEP_LISTED, "PATH", cuda_programs);
    build_request_put(arguments,
                      &(struct build_request){environment, build->source->link, build->command});
    free(cuda_programs);
    environment_release(&environment);
}

static void report_failure(const struct build *build, const struct build_task *task,
                           const char *cause)
{
    struct buffer printable = {0};
    struct string_list lines = {0};
    untrusted_to_printable(&printable, buffer_text(&task->last_words), task->last_words.size);
    text_split(buffer_text(&printable), "\n", &lines);
    size_t end =
        lines.count && strstr(lines.items[lines.count - 1], cause) ? lines.count - 1 : lines.count;
    for (size_t i = end > SHOWN_LINES ? end - SHOWN_LINES : 0; i < end; i++)
        console_note(VERBOSITY_QUIET, "  | %s", lines.items[i]);
    char *fix = xformat("read the whole log: %s", task->log_path);
    node_unfit(build->builder, FINDING_BUILD_FAILED, fix, "cannot build %s: %s%s%.400s",
               build->result->source.description, cause, end ? "; the log ends: " : "",
               end ? lines.items[end - 1] : "");
    free(fix);
    string_list_release(&lines);
    buffer_release(&printable);
}

static int keep(struct software *software, const struct build *build, const char *cache,
                const char *arrived, const char *inputs, struct error *error)
{
    char *built = xformat("%s/built", cache);
    char *note_path = xformat("%s/built-from", cache);
    int result = tree_remove(note_path, error) < 0 ? -1 : tree_remove(built, error);
    if (result == 0 && rename(arrived, built) < 0)
        result = error_errno(error, "cannot make %s", built);
    if (!load(software, build->result) && result == 0)
        result = error_set(error, "the host sent no folder");
    if (result == 0) {
        char *tools = tools_of(software, build, build->builder);
        char *note = xformat("%s\n%s\n%s\n%s\n", inputs, build->builder->host->name, tools,
                             digest_to_text(&build->result->source.digest).hex);
        result = file_replace(note_path, note, strlen(note), 0600, error);
        free(note);
        free(tools);
    }
    free(note_path);
    free(built);
    return result;
}

static bool run(struct software *software, const struct build *build, const char *inputs)
{
    struct operation *operation = software->operation;
    struct error error;
    software_equip(software, build->builder);
    software_send(software, build->source, build->builder);
    if (!node_is_usable(build->builder))
        return false;
    char *cache = source_cache_folder(operation, build->result->source.store_name, &error);
    if (!cache) {
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error.text);
        build->builder->is_unfit = true;
        return false;
    }
    struct buffer arguments = {0};
    char *log_path = xformat("%s/build.log", cache);
    char *arriving = xformat("%s/arriving", cache);
    struct build_task task = {build->builder, &arguments, log_path, .folder = arriving};
    write_arguments(software, build, &arguments);
    bool is_built = tree_remove(arriving, &error) == 0 &&
                    folder_make(arriving, 0700, &error) == 0 &&
                    build_task_run(&task, &error) == 0 &&
                    keep(software, build, cache, arriving, inputs, &error) == 0;
    console_phase_end("%s on %s%s", build->result->source.description, build->builder->host->name,
                      is_built ? "" : " failed");
    if (!is_built && *error.text)
        report_failure(build, &task, error.text);
    tree_remove(arriving, &error);
    buffer_release(&task.last_words);
    buffer_release(&arguments);
    free(arriving);
    free(log_path);
    free(cache);
    return is_built;
}

static void plan(const struct software *software, const struct build *build)
{
    const struct fleet *fleet = software->operation->fleet;
    const struct source *result = &build->result->source;
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        if (!node_is_usable(node))
            continue;
        string_list_addf(&node->changes, "%c %s (to build on %s)",
                         result->folder ? CHANGE_UPDATE : CHANGE_ADD, result->description,
                         build->builder->host->name);
        node->status = NODE_CHANGED;
    }
}

bool build_ensure(struct software *software, const struct build *build)
{
    char *inputs = inputs_of(software, build);
    /* A build after one that is missing would be made from the wrong inputs. */
    bool is_built = load(software, build->result) && !software->lacks_a_build &&
                    is_current(software, build, inputs);
    console_phase_begin("build");
    bool is_due = !is_built && build->builder && !software->is_foreseeing;
    if (is_due && software->operation->dry_run)
        plan(software, build);
    else if (is_due && !software->lacks_a_build)
        is_built = run(software, build, inputs);
    console_phase_cancel();
    build->result->is_outdated = !is_built;
    free(inputs);
    return is_built;
}
