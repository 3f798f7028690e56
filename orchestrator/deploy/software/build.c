/* Building on a host, once: the result is kept on the controller with a note of what made it. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "build_task.h"
#include "common/files.h"
#include "common/tasks.h"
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

static struct digest_text digest_of(const struct buffer *text)
{
    struct digest digest = sha256_of(buffer_text(text), text->size);
    return digest_to_text(&digest);
}

static struct digest_text inputs_of(const struct software *software, const struct build *build)
{
    const struct plan *plan = &software->operation->plan;
    AUTO(buffer) inputs = {0};
    AUTO_FREE char *gencode = nvcc_gencode(software->survey.hosts);
    buffer_append(&inputs, &build->bundle->input.digest, sizeof(struct digest));
    buffer_printf(&inputs, "%s\n%s\n%s\n", build->command, build->host ? build->host : "", gencode);
    for (size_t i = 0; i < software->survey.artifact_count && build->uses_artifacts; i++)
        buffer_append(&inputs, &software->artifacts[i].source.digest, sizeof(struct digest));
    buffer_printf(&inputs, "%u\n", chosen_mpi_major(&software->survey, plan));
    for (enum package package = 0; package < PACKAGE_COUNT; package++) {
        const char *version = plan->choices[package].version;
        buffer_printf(&inputs, "%s\n", version ? version : "");
    }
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

static struct digest_text tools_of(const struct software *software, const struct build *build,
                                   const struct node *node)
{
    char *const *facts = inventory_of(software, node)->facts;
    AUTO(buffer) tools = {0};
    buffer_printf(&tools, "%s\n%s\n%s\n%s\n", facts[FACT_GLIBC_MINOR], facts[FACT_COMPILER],
                  facts[FACT_CUDA_HOME], facts[FACT_CUDA_COMPILER]);
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(software->operation->cluster, node->host, NULL, &count);
    for (size_t i = 0; i < count; i++)
        if (!is_run_time_variable(variables[i].name, build->command))
            buffer_printf(&tools, "%s=%s\n", variables[i].name, variables[i].value);
    return digest_of(&tools);
}

struct node *usable_node_named(const struct fleet *fleet, const char *name)
{
    FOR_EACH_USABLE (node, fleet)
        if (!name || strcmp(node->host->name, name) == 0)
            return node;
    return NULL;
}

struct loading {
    const struct operation *operation;
    struct bundle *bundle;
};

static void scan_result(void *context)
{
    const struct loading *loading = context;
    const struct operation *operation = loading->operation;
    struct source *source = &loading->bundle->source;
    AUTO_FREE char *folder =
        source_cache_path(operation, source->store_name, "built/" BUILD_OUTPUT);
    AUTO_FREE char *hashes = source_cache_path(operation, source->store_name, "built-hashes");
    AUTO(manifest) known = {0};
    struct error ignored;
    struct stat status;
    source_cache_load(operation, source->store_name, "built-hashes", &known);
    manifest_release(&source->manifest);
    free(TAKE(source->folder));
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
        source_scan(folder, &(struct scan_options){.known = &known}, source, &ignored) == 0)
        source->folder = TAKE(folder);
    if (source->folder && !operation->dry_run)
        manifest_cache_store(hashes, &source->manifest);
    if (source->folder)
        conda_export_libraries(source);
    bundle_read_contents(loading->bundle);
}

/* False if there has been no build. */
static bool load_result(struct operation *operation, struct bundle *bundle)
{
    run_in_thread(operation, scan_result, &(struct loading){operation, bundle});
    if (!bundle->libraries)
        bundle->libraries =
            source_cache_path(operation, bundle->source.store_name, "built/" BUILD_LIBRARIES);
    return bundle->source.folder;
}

/* The tools of a host that is not at hand are taken to be the same. */
static bool is_current(const struct software *software, const struct build *build)
{
    const struct source *result = &build->bundle->source;
    AUTO_FREE char *path = source_cache_path(software->operation, result->store_name, "built-from");
    AUTO(buffer) text = {0};
    AUTO(string_list) note = {0};
    struct error ignored;
    file_read(path, 4096, &text, &ignored);
    text_split(buffer_text(&text), "\n", &note);
    if (note.count != NOTE_LINES ||
        strcmp(note.items[NOTE_INPUTS], inputs_of(software, build).hex) != 0 ||
        strcmp(note.items[NOTE_RESULT], digest_to_text(&result->digest).hex) != 0)
        return false;
    const struct node *node = usable_node_named(software->operation->fleet, note.items[NOTE_HOST]);
    return !node || strcmp(note.items[NOTE_TOOLS], tools_of(software, build, node).hex) == 0;
}

void build_load(struct software *software, const struct build *build)
{
    /* After one that is missing, the inputs are not yet known. */
    bool is_built = load_result(software->operation, build->bundle) &&
                    !software_lacks_a_build(software) && is_current(software, build);
    build->bundle->contents->status = is_built ? BUILD_CURRENT : BUILD_DUE;
}

/* The folder on the node with the package's include/ and lib/, or "". */
static char *build_home(const struct software *software, enum package package,
                        const struct node *node)
{
    const struct bundle *bundle = chosen_bundle(software, package);
    if (!bundle) {
        char *const *facts = inventory_of(software, node)->facts;
        return xstrdup(!software->operation->plan.choices[package].origin ? ""
                       : package == PACKAGE_MPI ? facts[FACT_MPI_BUILD_HOME]
                                                : facts[FACT_NCCL_BUILD_HOME]);
    }
    const char *folder = package == PACKAGE_NCCL ? bundle->contents->nccl_folder : NULL;
    const char *slash = folder ? strrchr(folder, '/') : NULL;
    return xformat("%s/%s%s%.*s", node->prefix, bundle->source.link, slash ? "/" : "",
                   slash ? (int)(slash - folder) : 0, slash ? folder : "");
}

static void put_request(const struct software *software, const struct build *build,
                        struct buffer *arguments)
{
    const struct node *node = build->builder;
    const char *cuda = inventory_of(software, node)->facts[FACT_CUDA_HOME];
    AUTO_FREE char *mpi = build_home(software, PACKAGE_MPI, node);
    AUTO_FREE char *nccl = build_home(software, PACKAGE_NCCL, node);
    AUTO_FREE char *gencode = nvcc_gencode(software->survey.hosts);
    AUTO_FREE char *cuda_programs = xformat("%s/bin", cuda);
    const char *const variables[][2] = {
        {"CUDA_HOME", cuda}, {"MPI_HOME", mpi}, {"NCCL_HOME", nccl}, {"NVCC_GENCODE", gencode}};
    AUTO(build_request) request = {.source = build->bundle->input.link, .command = build->command};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (*variables[i][1])
            environment_add(&request.environment, ENV_SET_TEXT, variables[i][0], variables[i][1]);
    plan_build_environment(software->operation->cluster, node_planned(node),
                           software->survey.artifact_count, &request.environment);
    if (*cuda)
        environment_add(&request.environment, ENV_KEEP_LISTED, "PATH", cuda_programs);
    build_request_put(arguments, &request);
}

static void report_failure(const struct build *build, const struct build_task *task,
                           const char *cause)
{
    AUTO(buffer) printable = {0};
    AUTO(string_list) lines = {0};
    untrusted_to_printable(&printable, buffer_text(task->log_tail), task->log_tail->size);
    text_split(buffer_text(&printable), "\n", &lines);
    size_t end =
        lines.count && strstr(lines.items[lines.count - 1], cause) ? lines.count - 1 : lines.count;
    for (size_t i = end > SHOWN_LINES ? end - SHOWN_LINES : 0; i < end; i++)
        console_note(VERBOSITY_QUIET, "  | %s", lines.items[i]);
    AUTO_FREE char *fix = xformat("read the whole log: %s", task->log_path);
    node_unfit(build->builder, FINDING_BUILD_FAILED, fix, "cannot build %s: %s%s%.400s",
               build->bundle->source.description, cause, end ? "; the log ends: " : "",
               end ? lines.items[end - 1] : "");
}

static int keep_result(struct software *software, const struct build *build, const char *cache,
                       const char *arrived, struct error *error)
{
    AUTO_FREE char *built = xformat("%s/built", cache);
    AUTO_FREE char *note_path = xformat("%s/built-from", cache);
    int result = tree_remove(note_path, error) < 0 ? -1 : tree_remove(built, error);
    if (result == 0 && rename(arrived, built) < 0)
        result = error_errno(error, "cannot make %s", built);
    /* Also after a failure, which may have removed the previous result. */
    bool exists = load_result(software->operation, build->bundle);
    if (result < 0)
        return -1;
    if (!exists)
        return error_set(error, "the host sent no folder");
    AUTO_FREE char *note =
        xformat("%s\n%s\n%s\n%s\n", inputs_of(software, build).hex, build->builder->host->name,
                tools_of(software, build, build->builder).hex,
                digest_to_text(&build->bundle->source.digest).hex);
    return file_replace(note_path, note, strlen(note), 0600, error);
}

static bool build_on_host(struct software *software, const struct build *build)
{
    struct operation *operation = software->operation;
    const struct source *result = &build->bundle->source;
    struct error error;
    bundles_send(software, build->builder);
    bundle_send(software, &(struct bundle){.source = build->bundle->input}, build->builder);
    if (!node_is_usable(build->builder))
        return false;
    AUTO_FREE char *cache = source_cache_folder(operation, result->store_name, &error);
    if (!cache) {
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error.text);
        build->builder->is_unfit = true;
        return false;
    }
    AUTO(buffer) arguments = {0};
    AUTO(buffer) log_tail = {0};
    AUTO_FREE char *log_path = xformat("%s/build.log", cache);
    AUTO_FREE char *arriving = xformat("%s/arriving", cache);
    struct build_task task = {build->builder, &arguments, log_path, arriving, &log_tail};
    put_request(software, build, &arguments);
    bool is_built = tree_remove(arriving, &error) == 0 &&
                    folder_make(arriving, 0700, &error) == 0 &&
                    build_task_run(&task, &error) == 0 &&
                    keep_result(software, build, cache, arriving, &error) == 0;
    console_phase_end("%s on %s%s", result->description, build->builder->host->name,
                      is_built ? "" : " failed");
    if (!is_built && *error.text)
        report_failure(build, &task, error.text);
    tree_remove(arriving, &error);
    return is_built;
}

static void note_as_change(const struct fleet *fleet, const struct build *build)
{
    const struct source *result = &build->bundle->source;
    FOR_EACH_USABLE (node, fleet) {
        string_list_addf(&node->changes, "%c %s (to build on %s)",
                         result->folder ? CHANGE_UPDATE : CHANGE_ADD, result->description,
                         build->builder->host->name);
        node->status = NODE_CHANGED;
    }
}

void build_run(struct software *software, const struct build *build)
{
    if (build->bundle->contents->status != BUILD_DUE)
        return;
    if (software->operation->dry_run) {
        if (build->builder)
            note_as_change(software->operation->fleet, build);
        return;
    }
    console_phase_begin("build");
    bool is_built =
        build->builder && !software_lacks_a_build(software) && build_on_host(software, build);
    console_phase_cancel();
    build->bundle->contents->status = is_built ? BUILD_CURRENT : BUILD_FAILED;
}
