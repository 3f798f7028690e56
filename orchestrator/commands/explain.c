/* explain: the logs of one job, from files, folders and standard input. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/commands.h"
#include "common/files.h"
#include "common/text.h"
#include "job_reading.h"
#include "logs/flight_dump.h"
#include "model/json.h"
#include "report/terminal.h"
#include "store/json_file.h"

enum {
    MAX_DEPTH = 16,
    SNIFF_SIZE = 16 * 1024,
};

struct reading {
    struct job_reading job;
    struct findings of_tables;
    struct findings unread;
    struct findings of_results;
    struct string_list skipped;
    json_t *visited;
    size_t file_count;
};

static void reading_release(struct reading *reading)
{
    findings_release(&reading->of_tables);
    findings_release(&reading->unread);
    findings_release(&reading->of_results);
    string_list_release(&reading->skipped);
    json_decref(reading->visited);
    job_log_destroy(reading->job.log);
}

/* The other flaws of a table are the log's, and not the job's. */
static enum log_file_status read_file(struct reading *reading, const char *path,
                                      struct error *error)
{
    struct table_reader *tables;
    AUTO(findings) of_table = {0};
    enum log_file_status status = job_reading_add(&reading->job, path, &tables, error);
    reading->file_count += status == LOG_WHOLE || status == LOG_CUT_SHORT;
    if (status == LOG_CUT_SHORT)
        findings_add(&reading->unread, SEVERITY_UNKNOWN, FINDING_LOG_UNKNOWN, NULL,
                     LOG_CUT_SHORT_FIX, "%s", error->text);
    table_reader_check(tables, log_file_name(path), &of_table);
    for (size_t i = 0; i < of_table.count; i++)
        if (of_table.items[i].id == FINDING_MPI_NOT_LINKED ||
            of_table.items[i].id == FINDING_WRONG_RESULTS ||
            of_table.items[i].id == FINDING_BANDWIDTH_LOW)
            findings_copy(&reading->of_tables, &of_table.items[i]);
    table_reader_destroy(tables);
    return status;
}

/* A job's folder also holds its code, settings and data, which only quote errors. */
static bool is_named_like_no_log(const char *name)
{
    static const char *const endings[] = {
        ".py",   ".pyc",  ".ipynb", ".sh",         ".bash",    ".sbatch",    ".slurm",
        ".c",    ".cc",   ".cpp",   ".cu",         ".cuh",     ".h",         ".hpp",
        ".so",   ".json", ".jsonl", ".yaml",       ".yml",     ".toml",      ".ini",
        ".cfg",  ".conf", ".xml",   ".csv",        ".tsv",     ".md",        ".rst",
        ".html", ".diff", ".patch", ".pt",         ".pth",     ".ckpt",      ".safetensors",
        ".bin",  ".npy",  ".npz",   "command.txt", "Makefile", "Dockerfile", "README"};
    if (text_ends_with(name, ".json") && (text_starts_with(name, "ras") || strstr(name, "ncclras")))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    return false;
}

/* Its start may belie its name: a script is no log, and JSON may be a flight recorder's dump. */
static bool is_worth_reading(const char *path)
{
    char start[SNIFF_SIZE];
    bool is_log = !is_named_like_no_log(path_name(path));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return is_log;
    ssize_t size = read(fd, start, sizeof(start) - 1);
    close(fd);
    start[size > 0 ? size : 0] = '\0';
    return is_log ? !text_starts_with(start, "#!/") : flight_dump_is_one(start, strlen(start));
}

/* A stored run can fail for what no log shows, such as its min_busbw. */
static void read_stored_verdict(struct reading *reading, const char *folder)
{
    AUTO_FREE char *path = xformat("%s/result.json", folder);
    struct error ignored;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    json_auto_t *stored = json_read_stored(folder, "result.json", &ignored);
    const json_t *first = json_array_get(json_object_get(stored, "findings"), 0);
    if (strcmp(member_text(first, "severity"), "error") == 0)
        findings_add(&reading->of_results, SEVERITY_ERROR, FINDING_RUN_FAILED, NULL,
                     member_text(first, "fix"), "the stored run did not pass: %s",
                     member_text(first, "message"));
    else if (json_is_true(json_object_get(stored, "ok")))
        reading->job.tables.ended++;
}

/* Links may lead to a file or folder twice, or in a circle. */
static bool is_first_visit(struct reading *reading, const struct stat *status)
{
    AUTO_FREE char *key = xformat("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    return !json_object_get(reading->visited, key) &&
           json_object_set_new(reading->visited, key, json_null()) == 0;
}

static void read_folder(struct reading *reading, const char *folder, int depth);

/* One file that cannot be read does not hide the others. */
static void read_entry(struct reading *reading, const char *path, int depth)
{
    struct stat status;
    struct error error;
    enum log_file_status read = LOG_NOT_TEXT;
    const char *name = path_name(path);
    bool may_be_dump = text_ends_with(name, ".json") && flight_dump_rank(name) >= 0;
    if (*name == '.' || (is_named_like_no_log(name) && !may_be_dump)) {
        /* Skipped. */
    } else if (stat(path, &status) < 0) {
        read = error_errno(&error, "cannot read %s", path);
    } else if (S_ISDIR(status.st_mode) && depth == MAX_DEPTH) {
        read = error_set(&error, "%s is more than %d folders deep; name it", path, MAX_DEPTH);
    } else if (S_ISDIR(status.st_mode)) {
        read = LOG_WHOLE;
        if (is_first_visit(reading, &status))
            read_folder(reading, path, depth + 1);
    } else if (S_ISREG(status.st_mode) && is_worth_reading(path)) {
        read = is_first_visit(reading, &status) ? read_file(reading, path, &error) : LOG_WHOLE;
    }
    if (read == LOG_NOT_TEXT)
        string_list_add(&reading->skipped, path);
    else if (read == LOG_UNREADABLE)
        findings_add(&reading->unread, SEVERITY_UNKNOWN, FINDING_LOG_UNKNOWN, NULL, "", "%s",
                     error.text);
}

static void read_folder(struct reading *reading, const char *folder, int depth)
{
    AUTO(string_list) names = {0};
    struct error error;
    read_stored_verdict(reading, folder);
    if (folder_list(folder, &names, &error) < 0)
        findings_add(&reading->unread, SEVERITY_UNKNOWN, FINDING_LOG_UNKNOWN, NULL, "", "%s",
                     error.text);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path =
            xformat("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", names.items[i]);
        read_entry(reading, path, depth);
    }
}

static int read_operand(struct reading *reading, const char *operand, struct error *error)
{
    struct stat status;
    size_t files_before = reading->file_count;
    size_t unread_before = reading->unread.count;
    if (strcmp(operand, "-") == 0 || stat(operand, &status) < 0 || !S_ISDIR(status.st_mode)) {
        read_file(reading, operand, error);
        return reading->file_count > files_before ? 0 : -1;
    }
    if (!is_first_visit(reading, &status))
        return 0;
    read_folder(reading, operand, 1);
    if (reading->file_count > files_before)
        return 0;
    if (reading->unread.count > unread_before)
        return error_set(error, "%s", reading->unread.items[unread_before].message);
    return error_set(
        error,
        "%s holds no log, only scripts, settings or binary files, if any; name the files to read",
        operand);
}

static void conclude(struct reading *reading, struct findings *findings)
{
    findings_merge(findings, &reading->of_tables);
    job_reading_explain(&reading->job, &reading->of_tables, findings);
    if (!findings_have_error(findings))
        findings_merge(findings, &reading->of_results);
    findings_merge(findings, &reading->unread);
    if (reading->unread.count && !findings_have_error(findings) &&
        !findings_include(findings, FINDING_NO_VERDICT, NULL))
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL, "",
                     "what was read shows no failure, but a part of the logs was not read");
}

/* The tables, a stored result and what was not read count too, and the lines know none of them. */
static void set_outcome(json_t *summary, const struct findings *findings)
{
    const char *outcome = member_text(summary, "outcome");
    if (findings_have_error(findings) && strcmp(outcome, job_state_name(JOB_STATE_STALLED)) != 0)
        json_object_set_new(summary, "outcome", json_string(job_state_name(JOB_STATE_FAILED)));
    else if (findings_include(findings, FINDING_NO_VERDICT, NULL))
        json_object_set_new(summary, "outcome", json_string(job_state_name(JOB_STATE_UNKNOWN)));
}

int command_explain(struct invocation *invocation, struct error *error)
{
    const struct string_list *operands = &invocation->options.operands;
    AUTO(reading) reading = {.job.log = job_log_create(false), .visited = json_object()};
    for (size_t i = 0; i < operands->count; i++)
        if (read_operand(&reading, operands->items[i], error) < 0)
            return -1;
    if (!reading.job.has_text && !reading.unread.count)
        return error_set(error, "the log is empty; keep both the job's stdout and its stderr");
    conclude(&reading, &invocation->findings);
    json_t *summary = job_log_summary(reading.job.log);
    set_outcome(summary, &invocation->findings);
    json_object_set_new(summary, "files", json_integer((json_int_t)reading.file_count));
    json_object_set_new(summary, "dumps", json_integer((json_int_t)reading.job.dump_count));
    json_object_set_new(summary, "skipped", json_from_list(&reading.skipped));
    terminal_job(summary);
    json_object_set_new(invocation->extra, "job", summary);
    return 0;
}
