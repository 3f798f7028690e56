/* Whatever a log holds, what is said of it is printable, and a failure is never left unexplained.
 */
#include <string.h>

#include "fuzz.h"
#include "logs/job_log.h"

static void read_part(struct job_log *log, const char *host, const uint8_t *data, size_t size)
{
    /* Its first line is also its path, which may tell a host. */
    AUTO_FREE char *path = xstrndup((const char *)data, size < 60 ? size : 60);
    path[strcspn(path, "\n")] = '\0';
    struct log_source *source =
        host ? job_log_add_source(log, "log", host, 1) : job_log_add_file(log, path);
    struct log_lines *lines = log_lines_create(log_source_take, source);
    log_lines_feed(lines, (const char *)data, size);
    log_lines_finish(lines);
    log_source_end(source);
}

static void require_printable(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        require(finding->id && *finding->fix && !strpbrk(finding->message, "\033\r\n"));
        for (size_t host = 0; host < finding->hosts.count; host++)
            require(!strpbrk(finding->hosts.items[host], "\033\r\n"));
    }
    findings_release(findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_log *log = job_log_create(size % 5 == 0);
    size_t first = size % 3 ? size : size / 2;
    read_part(log, NULL, data, first);
    read_part(log, size % 2 ? "node2" : NULL, data + first, size - first);

    struct findings findings = {0};
    job_log_explain(log, &(struct log_tables){.stopped = size % 7 == 0}, &findings);
    require(size % 7 || findings_have_error(&findings));
    require_printable(&findings);
    job_log_blame(log, &findings);
    require(findings_have_error(&findings) == (job_log_heaviest(log) != WEIGHT_NONE));
    require_printable(&findings);

    json_t *summary = job_log_summary(log);
    char *text = json_dumps(summary, 0);
    require(text);
    free(text);
    json_decref(summary);
    free(job_log_transport(log));
    job_log_destroy(log);
    return 0;
}
