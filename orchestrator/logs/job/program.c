#include "logs/program.h"

#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "logs/nccl_tests.h"

struct program {
    const struct run *run;
    const char *logs;
    struct result *result;
    struct table_reader *reader;
    struct log_lines *lines;
    const char *host; /* whose lines are being read */
};

static void replace(char **name, const char *text)
{
    char *copy = xstrdup_optional(text);
    free(*name);
    *name = copy;
}

/* The hosts stay as the cluster file names them. */
static void copy_table(struct result *result, const struct result *read)
{
    for (size_t i = result->row_count; i < read->row_count; i++)
        *APPEND(result->rows, result->row_count) = read->rows[i];
    if (read->collective_name) {
        replace(&result->collective_name, read->collective_name);
        result->collective = read->collective;
    }
    replace(&result->datatype_name, read->datatype_name);
    replace(&result->reduction_name, read->reduction_name);
    replace(&result->library, read->library);
    result->datatype = read->datatype;
    result->reduction = read->reduction;
    result->backend = read->backend;
    result->ranks = read->ranks;
    result->failed_checks = read->failed_checks;
}

static void take_line(void *context, const struct log_line *line)
{
    struct program *program = context;
    struct log_line own = *line;
    own.prefix = (struct log_prefix){.rank = -1};
    strncat(own.prefix.host, program->host, sizeof(own.prefix.host) - 1);
    table_reader_take(program->reader, &own);
}

struct program *program_create(const struct run *run, const char *logs, struct result *result)
{
    struct program *program = xcalloc(1, sizeof(*program));
    *program = (struct program){run, logs, result, .reader = table_reader_create(run->program)};
    program->lines = log_lines_create(take_line, program);
    return program;
}

void program_take_output(struct program *program, const char *host, const char *lines, size_t size)
{
    program->host = host;
    log_lines_feed(program->lines, lines, size);
    if (table_reader_count(program->reader))
        copy_table(program->result, &table_reader_get(program->reader, 0)->result);
}

static void report_no_table(const struct program *program, struct findings *findings)
{
    const struct run *run = program->run;
    const char *usage = table_reader_usage(program->reader);
    AUTO_FREE char *args = shell_join(&run->args);
    AUTO_FREE char *fix =
        xformat("%s; its output is in %s",
                usage ? "correct `args`" : "use `launch` for programs other than nccl-tests",
                program->logs);
    if (usage)
        findings_add(findings, SEVERITY_ERROR, FINDING_PROGRAM_USAGE, NULL, fix,
                     "`%s %s` measured nothing, and printed its usage text: \"%s\"",
                     path_name(run->program), args, usage);
    else
        findings_add(findings, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, fix,
                     "%s exited without printing an nccl-tests table", path_name(run->program));
}

/* A job that failed has its own cause, beside which a broken table is no news. */
static bool audit(const struct program *program, const struct table *table, bool has_succeeded,
                  struct findings *findings)
{
    const struct result *result = program->result;
    AUTO(findings) flaws = {0};
    AUTO_FREE char *where = xformat("run %s", result->name);
    AUTO_FREE char *see_logs = xformat("see its output in %s", program->logs);
    bool is_whole = table_audit(table, where, &flaws);
    if (!table->has_footer || !table->rows_read)
        findings_add(&flaws, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, see_logs,
                     "%s: the table stops after %zu row%s, though the program exited with 0", where,
                     result->row_count, plural(result->row_count));
    else if (result->ranks != result->expected_ranks)
        findings_add(&flaws, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL,
                     "give -g and -t in `args`, so that they decide how many processes start",
                     "%s: the table lists %d rank%s where %d were expected", where, result->ranks,
                     plural((uint64_t)result->ranks), result->expected_ranks);
    if (table_reader_count(program->reader) > 1)
        findings_add(&flaws, SEVERITY_WARNING, FINDING_TABLES_LEFT_OUT, NULL,
                     "give each its own [run], or read the rank's log with `import`",
                     "%s: the program printed %zu tables, and only the first is kept", where,
                     table_reader_count(program->reader));
    is_whole &= table_reader_check_rest(program->reader, where, &flaws);
    if (has_succeeded)
        findings_merge(findings, &flaws);
    return is_whole && result->ranks == result->expected_ranks;
}

static bool complete_result(const struct program *program, const struct job_outcome *outcome,
                            struct findings *findings)
{
    struct result *result = program->result;
    result->process_was_wrong = xcalloc(outcome->rank_count, sizeof(bool));
    bool has_succeeded = job_succeeded(outcome);
    if (table_reader_count(program->reader) == 0) {
        bool is_own_fault = has_succeeded || table_reader_usage(program->reader);
        if (is_own_fault)
            report_no_table(program, findings);
        return !is_own_fault;
    }

    /* Closing a table settles the cells and variants of rows that were already copied. */
    const struct table *table = table_reader_get(program->reader, 0);
    free(TAKE(result->rows));
    result->row_count = 0;
    copy_table(result, &table->result);
    if (outcome->rank_count > 1 && (table_reader_saw_loners(program->reader) ||
                                    result->ranks == program->run->gpus_per_rank)) {
        findings_add(findings, SEVERITY_ERROR, FINDING_MPI_NOT_LINKED, NULL, MPI_NOT_LINKED_FIX,
                     "the %zu processes of %s each ran alone as rank 0, so nothing was measured "
                     "between them",
                     outcome->rank_count, path_name(result->program));
        return false;
    }
    result->ended = audit(program, table, has_succeeded, findings);
    /* A list of devices that a failure cut short says nothing of MPI. */
    if (!result->ended && !has_succeeded)
        result->ranks = 0;
    return result->ended || !has_succeeded;
}

bool program_finish(struct program *program, const struct job_outcome *outcome,
                    struct findings *findings)
{
    log_lines_finish(program->lines);
    table_reader_finish(program->reader);
    bool has_result = complete_result(program, outcome, findings);
    table_reader_destroy(program->reader);
    free(program);
    return has_result;
}
