#include "job_reading.h"

#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"

struct pass {
    struct job_reading *reading;
    struct log_source *source;
    struct table_reader *tables;
};

static void take_line(void *context, const struct log_line *line)
{
    struct pass *pass = context;
    pass->reading->has_text |= *line->whole != '\0';
    log_source_take(pass->source, line);
    table_reader_take(pass->tables, line);
}

/* What other people's scripts put where ours put the host: "rank0.stderr.log". */
static bool is_no_host(const char *word)
{
    static const char *const streams[] = {"out", "err", "stdout", "stderr", "nccl", "debug", NULL};
    return name_index(streams, word) >= 0 || !word[strspn(word, "0123456789")];
}

/* A run's folder has [nccl.]rankN.HOST.log and daemon.HOST.log. */
static struct log_source *add_source(struct job_log *log, const char *path)
{
    const char *name = path_name(path);
    name += text_starts_with(name, "nccl.") ? strlen("nccl.") : 0;
    const char *dot = strchr(name, '.');
    size_t digits =
        text_starts_with(name, "rank") ? strspn(name + strlen("rank"), "0123456789") : 0;
    bool is_rank = digits && digits < 9 && name + strlen("rank") + digits == dot;
    char *host = NULL;
    if ((is_rank || text_starts_with(name, "daemon.")) && text_ends_with(dot + 1, ".log"))
        host = xstrndup(dot + 1, strlen(dot + 1) - strlen(".log"));
    int rank = is_rank && host ? (int)strtol(name + strlen("rank"), NULL, 10) : -1;
    struct log_source *source =
        job_log_add_source(log, log_file_name(path), host && !is_no_host(host) ? host : NULL, rank);
    free(host);
    return source;
}

enum log_file_status job_reading_add(struct job_reading *reading, const char *path,
                                     struct table_reader **tables, struct error *error)
{
    *tables = table_reader_create(log_file_name(path));
    struct pass pass = {reading, add_source(reading->log, path), *tables};
    enum log_file_status status = log_file_read(path, take_line, &pass, error);
    reading->tables.is_cut_short |= status == LOG_CUT_SHORT;
    log_source_end(pass.source);
    table_reader_finish(*tables);
    for (size_t i = 0; i < table_reader_count(*tables); i++) {
        const struct table *table = table_reader_get(*tables, i);
        if (table->has_footer)
            reading->tables.ended++;
        else if (reading->tables.stopped++ == 0)
            reading->tables.rows_before_stop = table->rows_read;
    }
    return status;
}

void job_reading_explain(const struct job_reading *reading, const struct findings *of_tables,
                         struct findings *findings)
{
    struct findings of_lines = {0};
    job_log_explain(reading->log, &reading->tables, &of_lines);
    /* The reports of processes that each ran alone are mixed, and so seem to stop. */
    bool is_mixed = findings_include(of_tables, FINDING_MPI_NOT_LINKED, NULL);
    for (size_t i = 0; i < of_lines.count; i++) {
        struct finding *finding = &of_lines.items[i];
        if (!findings_include(of_tables, finding->id, NULL) &&
            !(is_mixed && finding->id == FINDING_HANG))
            findings_copy(findings, finding);
    }
    findings_release(&of_lines);
}
