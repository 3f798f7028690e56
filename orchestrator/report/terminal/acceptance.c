/* What accept did, how each host fared, and which hosts to keep. */
#include <string.h>

#include "analysis/acceptance.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "text.h"

enum {
    MOST_HOSTS_LISTED = 16, /* of more, only those that are not to be kept */
    MAX_NAME = 40,
    STEP_WIDTH = 8,
    VERDICT_WIDTH = 7,
    FIGURE_WIDTH = 10,
    LABEL_WIDTH = 10,
};

static enum outcome outcome_named(const char *verdict)
{
    return strcmp(verdict, "pass") == 0   ? OUTCOME_PASS
           : strcmp(verdict, "fail") == 0 ? OUTCOME_FAIL
                                          : OUTCOME_INCONCLUSIVE;
}

static void print_step(const json_t *step)
{
    const char *verdict = member_text(step, "verdict");
    bool is_skipped = strcmp(verdict, "skipped") == 0;
    enum outcome outcome = outcome_named(verdict);
    AUTO_FREE char *label = xformat("%-*s %-*s %6s s ", STEP_WIDTH, member_text(step, "name"),
                                    VERDICT_WIDTH, is_skipped ? verdict : outcome_label(outcome),
                                    figure_text(member_figure(step, "seconds"), 1).text);
    print_field(is_skipped                ? STYLE_FAINT
                : outcome == OUTCOME_PASS ? STYLE_PLAIN
                                          : outcome_style(outcome),
                0, label, "%s", member_text(step, "summary"));
}

static const struct column {
    const char *heading;
    const char *key;
    enum {
        OF_HOST,
        OF_SLOWEST_GPU,
        OF_HOTTEST_GPU,
    } source;
} columns[] = {{"in a pair", "pair_busbw", OF_HOST},
               {"alone", "alone_busbw", OF_HOST},
               {"min TFLOPS", "tflops", OF_SLOWEST_GPU},
               {"max °C", "max_celsius", OF_HOTTEST_GPU}};

static double figure_of(const json_t *machine, const struct column *column)
{
    if (column->source == OF_HOST)
        return member_figure(machine, column->key);
    return machine_worst_gpu(machine, column->key, column->source == OF_HOTTEST_GPU);
}

static void print_host(const json_t *machine, int name_width, const bool *is_shown)
{
    enum outcome outcome = outcome_named(member_text(machine, "verdict"));
    AUTO_FREE char *name = untrusted_to_line(member_text(machine, "name"), MAX_NAME);
    AUTO_FREE char *reasons = describe_machine(machine);
    AUTO(buffer) line = {0};
    buffer_printf(&line, "%*s", VERDICT_WIDTH - (int)strlen(outcome_label(outcome)), "");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        double figure = figure_of(machine, &columns[i]);
        if (is_shown[i])
            buffer_printf(
                &line, " %*s", FIGURE_WIDTH,
                (columns[i].source == OF_HOST ? rate_text(figure) : figure_text(figure, 0)).text);
    }
    buffer_printf(&line, "  %s", reasons);
    while (line.size && line.data[line.size - 1] == ' ')
        buffer_truncate(&line, line.size - 1);
    SAY("%-*s  ", name_width, name);
    terminal_outcome(STDOUT_FILENO, outcome);
    SAY("%s\n", line.data);
}

static void print_hosts(const json_t *machines)
{
    size_t count = json_array_size(machines);
    AUTO_FREE const json_t **listed = xcalloc(count + 1, sizeof(*listed));
    size_t listed_count = 0;
    bool is_shown[COUNT_OF(columns)] = {0};
    double name_width = strlen("host");
    for (size_t i = 0; i < count; i++) {
        const json_t *machine = json_array_get(machines, i);
        if (count > MOST_HOSTS_LISTED && machine_is_advised(machine, ADVICE_KEEP))
            continue;
        listed[listed_count++] = machine;
        name_width = fmax(name_width, (double)strnlen(member_text(machine, "name"), MAX_NAME));
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            is_shown[column] |= !isnan(figure_of(machine, &columns[column]));
    }
    AUTO(buffer) heading = {0};
    buffer_printf(&heading, "%-*s  verdict", (int)name_width, "host");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (is_shown[i]) /* the degree sign has two bytes */
            buffer_printf(&heading, " %*s", FIGURE_WIDTH + (columns[i].source == OF_HOTTEST_GPU),
                          columns[i].heading);
    if (listed_count)
        console_print(STDOUT_FILENO, STYLE_FAINT, "\n%s\n", heading.data);
    for (size_t i = 0; i < listed_count; i++)
        print_host(listed[i], (int)name_width, is_shown);
}

void terminal_acceptance(const json_t *acceptance)
{
    const json_t *steps = json_object_get(acceptance, "steps");
    print_gap(STDOUT_FILENO);
    for (size_t i = 0; i < json_array_size(steps); i++)
        print_step(json_array_get(steps, i));
    print_hosts(json_object_get(acceptance, "machines"));
}

void terminal_advice(const json_t *acceptance)
{
    if (!json_object_get(acceptance, "machines"))
        return;
    SAY("\n");
    if (*member_text(acceptance, "page"))
        SAY("%-*s %s\n", LABEL_WIDTH, "page:", member_text(acceptance, "page"));
    for (enum advice advice = 0; advice < ADVICE_COUNT; advice++) {
        AUTO_FREE char *hosts = member_hosts(acceptance, advice_names[advice]);
        AUTO_FREE char *label = xformat("%s:", advice_names[advice]);
        if (*hosts || advice <= ADVICE_RETURN)
            console_print(STDOUT_FILENO,
                          *hosts ? outcome_style(advice_outcome(advice)) : STYLE_PLAIN, "%-*s %s\n",
                          LABEL_WIDTH, label, *hosts ? hosts : "none");
    }
    AUTO_FREE char *excluded = member_hosts(acceptance, "exclude");
    AUTO(buffer) word = {0};
    shell_quote(&word, excluded);
    if (*excluded)
        SAY("to go on with the others: --exclude %s\n", word.data);
}
