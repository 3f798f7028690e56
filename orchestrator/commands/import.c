#include <string.h>

#include "checks/expectation.h"
#include "commands/commands.h"
#include "common/files.h"
#include "common/untrusted.h"
#include "job_reading.h"
#include "report/terminal.h"

enum {
    MAX_NAME = 200
};

static void adopt(struct results *results, struct result *read, const char *name, size_t number)
{
    struct result *result = APPEND(results->items, results->count);
    *result = TAKE(*read);
    AUTO_FREE char *file = untrusted_to_line(path_name(name), MAX_NAME);
    result->id = xformat("import-%zu", results->count);
    result->name = number ? xformat("%s#%zu", file, number) : xstrdup(file);
    result->expected_ranks = result->ranks;
}

static int refuse(const struct table_reader *reader, const char *path, struct error *error)
{
    const char *name = log_file_name(path);
    if (table_reader_usage(reader))
        return error_set(error,
                         "%s has no nccl-tests table, only a usage text (\"%s\"); correct "
                         "the program's options",
                         name, table_reader_usage(reader));
    return error_set(error,
                     "%s has no nccl-tests table; if the job failed before it printed one, run: "
                     "nccl-orchestrate explain %s",
                     name, path);
}

/* Any program's log may hold an error, but one that a rule knows is that of a failed launch. */
static bool knows_the_cause(const struct findings *causes)
{
    for (size_t i = 0; i < causes->count; i++)
        if (causes->items[i].severity == SEVERITY_ERROR &&
            causes->items[i].id != FINDING_CAUSE_UNKNOWN)
            return true;
    return false;
}

/* A log shows the ports only where NCCL spoke of them, and never their rates. */
static void check_transport(const struct job_log *log, const struct findings *of_lines,
                            struct result *result, const char *name, struct findings *findings)
{
    if (!result->passed || result->backend != BACKEND_NCCL || result->hosts.count < 2)
        return;
    if (!result->transport)
        result->transport = job_log_transport(log);
    if (!result->transport)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_TRANSPORT_UNKNOWN, NULL,
                     "run it with NCCL_DEBUG=INFO",
                     "%s does not show whether NCCL used RDMA or TCP between the hosts", name);
    for (size_t i = 0; i < of_lines->count && result_used_sockets(result); i++) {
        struct finding fallback = of_lines->items[i];
        if (fallback.severity != SEVERITY_WARNING || fallback.id != FINDING_SOCKET_FALLBACK)
            continue;
        fallback.severity = SEVERITY_ERROR;
        findings_copy(findings, &fallback);
        result->passed = false;
    }
}

/* A failure that no table shows, before or after them, counts against the last. */
static void fail_last_run(struct table_reader *reader)
{
    size_t count = table_reader_count(reader);
    for (size_t i = 0; i < count; i++)
        if (!table_reader_get(reader, i)->result.passed)
            return;
    if (count)
        table_reader_get(reader, count - 1)->result.passed = false;
}

static int import_log(struct invocation *invocation, const char *path, struct error *error)
{
    const char *name = log_file_name(path);
    struct findings *findings = &invocation->findings;
    struct job_reading reading = {.log = job_log_create(false)};
    struct table_reader *reader;
    AUTO(findings) of_tables = {0};
    AUTO(findings) of_lines = {0};
    enum log_file_status read = job_reading_add(&reading, path, &reader, error);
    size_t count = table_reader_count(reader);
    table_reader_check(reader, name, &of_tables);
    job_reading_explain(&reading, &of_tables, &of_lines);
    int status = read == LOG_WHOLE || read == LOG_CUT_SHORT ? 0 : -1;
    if (status == 0 && count == 0 && !knows_the_cause(&of_lines))
        status = read == LOG_WHOLE ? refuse(reader, path, error) : -1;
    for (size_t i = 0; i < of_lines.count && status == 0; i++)
        if (of_lines.items[i].severity == SEVERITY_ERROR ||
            of_lines.items[i].id == FINDING_NO_VERDICT)
            findings_copy(findings, &of_lines.items[i]);
    if (status == 0 && read == LOG_CUT_SHORT)
        findings_add(findings, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, LOG_CUT_SHORT_FIX,
                     "%s", error->text);
    findings_merge(findings, &of_tables);
    if (read != LOG_WHOLE || findings_have_error(&of_lines))
        fail_last_run(reader);
    for (size_t i = 0; i < count; i++) {
        struct table *table = table_reader_get(reader, i);
        struct result *result = &table->result;
        if (!table->has_groups && !table->times_the_cpu)
            expectation_check_imported(table->gpu, result, findings);
        check_transport(reading.log, &of_lines, result, name, findings);
        adopt(&invocation->results, result, name, count > 1 ? i + 1 : 0);
    }
    job_log_destroy(reading.log);
    table_reader_destroy(reader);
    return status;
}

int command_import(struct invocation *invocation, struct error *error)
{
    const struct string_list *paths = &invocation->options.operands;
    /* A bad file does not hide the others. The last one's error is the command's. */
    int status = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct error cause;
        if (import_log(invocation, paths->items[i], &cause) == 0)
            continue;
        if (status < 0)
            findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_BAD_INPUT, NULL, "", "%s",
                         error->text);
        status = error_set(error, "%s", cause.text);
    }
    for (size_t i = 0; i < invocation->results.count; i++)
        terminal_result(&invocation->results.items[i]);
    return status;
}
