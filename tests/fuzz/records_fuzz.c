/* Whatever a benchmark writes, a run passes only if whole and right, and a failure is explained. */
#include <math.h>
#include <string.h>

#include "fuzz.h"
#include "logs/run_outcome.h"

static void add_line(struct result *result, const char *line, size_t size)
{
    size_t rows = result->row_count;
    bool had_ended = result->ended;
    if (result_add_record(result, line, size) < 0)
        require(result->row_count == rows && result->ended == had_ended);
    require(result->process_time_count <= (size_t)result->expected_ranks);
    require(!result->library || !strpbrk(result->library, "\033\r\n"));
}

static void check_rows(const struct result *result)
{
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        require(isfinite(row->out_of_place.busbw) && isfinite(row->in_place.busbw));
        require(row->out_of_place.busbw <= result_peak(result)->out_of_place.busbw);
        require(!result->passed || (row->out_of_place.wrong <= 0 && row->in_place.wrong <= 0));
    }
    struct slowest_process slowest;
    if (result_slowest(result, &slowest))
        require(slowest.process < result->expected_ranks &&
                result->process_time_us[slowest.process] == slowest.time_us);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct result result = {.name = xstrdup("run"), .expected_ranks = 2};
    for (size_t start = 0, at = 0; at < size; at++) {
        if (data[at] == '\n') {
            add_line(&result, (const char *)data + start, at - start);
            start = at + 1;
        }
    }
    struct rank_outcome ranks[] = {{.host = "a", .end_order = 1}, {.host = "b", .end_order = 2}};
    struct job_outcome outcome = {.ending = JOB_EXITED, .ranks = ranks, .rank_count = 2};
    struct findings findings = {0};
    result_conclude(&result, &outcome, 1, "logs", &findings);
    require(result.passed != findings_have_error(&findings));
    require(!result.passed || (result.ended && result.ranks == 2 && result.row_count > 0));
    check_rows(&result);
    findings_release(&findings);
    result_release(&result);
    return 0;
}
