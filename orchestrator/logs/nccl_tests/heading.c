/* The lines around the rows. They are known by their words, since a paste may lose the "#". */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "report.h"

enum {
    MAX_RANK = 1 << 24
};

static uint64_t labelled_count(const char *line, const char *label)
{
    struct word word = word_labelled(line, label);
    return word.size ? strtoull(word.text, NULL, 10) : 0;
}

/* "Rank 3 Group 0 Pid 91 on HOST device 3 [0x52] ...", and its older, shorter forms. */
static int device_rank(const char *line)
{
    struct word rank = word_labelled(line, "Rank ");
    if (!word_is_count(rank))
        return -1;
    struct word next = word_after(rank);
    bool fits = word_number(rank) < MAX_RANK &&
                (word_is(next, "Group") || word_is(next, "Pid") || word_is(next, "on") ||
                 word_is(next, "uses")) &&
                word_is_count(word_labelled(next.text, " device "));
    return fits ? (int)word_number(rank) : -1;
}

bool heading_is_first_device(const char *line)
{
    return device_rank(line) == 0;
}

static bool names_the_halves(const char *line)
{
    if (!line_find(line, "out-of-place"))
        return false;
    struct word first = word_at(line + strspn(line, "# \t"));
    return (word_is(first, "out-of-place") || word_is(first, "in-place")) &&
           (word_is(word_after(first), "out-of-place") || word_is(word_after(first), "in-place"));
}

static struct word footer_value(const char *line, const char *label)
{
    struct word colon = word_labelled(line, label);
    return word_at(*colon.text == ':' ? colon.text + 1 : "");
}

enum stage heading_stage(const char *line)
{
    if (line_find(line, "nccl-headers=") || line_find(line, "# nccl-bench on "))
        return STAGE_VERSION;
    if (line_find(line, "Collective test starting: "))
        return STAGE_NAME;
    if (word_is_count(word_labelled(line, "nThread")) && line_find(line, "minBytes"))
        return STAGE_SETTINGS;
    if (device_rank(line) >= 0)
        return STAGE_DEVICES;
    if (names_the_halves(line))
        return STAGE_HALVES;
    if (line_find(line, "algbw") && layout_read(line, &(struct layout){0}))
        return STAGE_COLUMNS;
    if (word_is_count(footer_value(line, "Out of bounds values")))
        return STAGE_CHECKS;
    struct word average = footer_value(line, "Avg bus bandwidth");
    return !isnan(word_number(average)) || word_is_not_finite(average) ? STAGE_AVERAGE : STAGE_NONE;
}

bool heading_stands_alone(const char *line)
{
    static const struct {
        const char *start;
        const char *end;
        bool has_one_word; /* from `start` on */
    } headings[] = {
        {"size ", "#wrong", false},
        {"(B) ", "(GB/s)", false},
        {"out-of-place ", "in-place", false},
        {"Using ", "devices", true},
        {"Out of bounds values : 0 ", "OK", true},
        {"Collective test starting: ", "_perf", true},
        {"Collective test concluded: ", "_perf", true},
    };
    if (*line != '#')
        return false;
    const char *start = past_separators(line + 1);
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (!line_starts_with(start, headings[i].start))
            continue;
        const char *rest = start + strlen(headings[i].start);
        size_t size = strlen(rest);
        while (size && rest[size - 1] == ' ')
            size--;
        size_t end_size = strlen(headings[i].end);
        /* A paste may have lost its line ends. */
        return size >= end_size && memcmp(rest + size - end_size, headings[i].end, end_size) == 0 &&
               !(headings[i].has_one_word ? memchr(rest, ' ', size) : line_find(rest, "# "));
    }
    return !*start;
}

static void read_version(struct report *report, const char *line)
{
    struct result *result = &report->table.result;
    struct word library = word_labelled(line, " through ");
    report_set_library(report, word_number(word_labelled(line, "nccl-library=")));
    if (strstr(line, "HOST MEMORY"))
        result->backend = BACKEND_HOST;
    if (library.size && !result->library)
        result->library = untrusted_to_line(library.text, strcspn(library.text, ":") % MAX_NAME);
}

static void read_device(struct report *report, const char *line)
{
    struct result *result = &report->table.result;
    int rank = device_rank(line);
    const char *address_end = strrchr(line, ']');
    if (rank == 0 && address_end) {
        AUTO_FREE char *gpu = xstrdup(address_end + 1);
        snprintf(report->table.gpu, sizeof(report->table.gpu), "%s", text_trim(gpu));
    }
    report->table.has_groups |= labelled_count(line, "Group ") > 0;
    report->table.copies += rank == 0;
    result->ranks = rank >= result->ranks ? rank + 1 : result->ranks;
    report_add_host(report, word_labelled(strstr(line, "Rank "), " on "));
}

static void read_footer(struct report *report, enum stage stage, const char *line)
{
    struct table *table = &report->table;
    table->has_footer = true;
    if (stage == STAGE_CHECKS) {
        double failed = word_number(footer_value(line, "Out of bounds values"));
        table->result.failed_checks += (int64_t)fmin(failed, INT32_MAX);
        return;
    }
    report->footers++;
    table->printed_average = word_number(footer_value(line, "Avg bus bandwidth"));
    table->is_below_own_minimum = strstr(line, "FAILED");
}

void heading_read(struct report *report, enum stage stage, const char *line)
{
    if (stage == STAGE_VERSION) {
        read_version(report, line);
    } else if (stage == STAGE_NAME) {
        result_name_after_program(&report->table.result, word_labelled(line, "starting: ").text);
    } else if (stage == STAGE_SETTINGS) {
        report->sweep =
            (struct sweep){labelled_count(line, "minBytes"), labelled_count(line, "maxBytes"),
                           labelled_count(line, "step:"), strstr(line, "(factor)")};
        report->table.has_threads = labelled_count(line, "nThread") > 1;
    } else if (stage == STAGE_DEVICES) {
        read_device(report, line);
    } else if (stage == STAGE_HALVES) {
        const char *in_place = strstr(line, "in-place");
        report->layout.in_place_first = in_place && in_place < strstr(line, "out-of-place");
    } else if (stage == STAGE_COLUMNS) {
        layout_read(line, &report->layout);
        report->table.times_the_cpu = report->layout.times_the_cpu;
    } else {
        read_footer(report, stage, line);
    }
}

static char *name_after(const char *line, const char *label, const char *start)
{
    char name[MAX_NAME];
    word_copy_name(word_labelled(line, label), name, sizeof(name));
    return *name ? xformat("%s%s", start, name) : NULL;
}

void heading_read_aside(struct report *report, const char *line)
{
    struct result *result = &report->table.result;
    if (report->stage >= STAGE_ROWS)
        return;
    if (line_find(line, "Reducing maxBytes to"))
        report->sweep.max_bytes = labelled_count(line, "Reducing maxBytes to");
    if (line_find(line, "(ms)") && line_find(line, "(GB/s)"))
        report->layout.in_milliseconds = true;
    if (!result->library)
        result->library = name_after(line, "NCCL version ", "NCCL ");
    const char *network = result->transport ? NULL : line_find(line, "NCCL INFO Using network ");
    if (network)
        result->transport = untrusted_to_line(word_labelled(network, "network ").text, MAX_NAME);
}
