#include "analysis/perftest.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"

/* Of a healthy pair's rate, what a healthy rail gives at least. */
#define HEALTHY_SHARE 0.85

enum {
    AVERAGE_COLUMN = 4,
    MAX_QUOTE = 200,
};

/*
 * A row has bytes, iterations, peak and average, and warnings may stand before it. On a path that
 * loses every packet the program can succeed, with a row of zeros.
 */
static double read_gigabits(const char *output)
{
    const char *line = strstr(output, "BW average[Gb/sec]");
    while (line && (line = strchr(line, '\n'))) {
        const char *next = ++line;
        double numbers[AVERAGE_COLUMN];
        int columns = 0;
        for (char *end = NULL; columns < AVERAGE_COLUMN; columns++, next = end) {
            numbers[columns] = strtod(next, &end);
            if (end == next)
                break;
        }
        if (columns < AVERAGE_COLUMN || !isfinite(numbers[3]) || numbers[3] < 0)
            continue;
        /* The average has two decimals, so only the iterations tell a slow path from a dead one. */
        return numbers[1] > 0 ? fmax(numbers[3], 0.01) : 0;
    }
    return NAN;
}

/* In a pipe its errors come first, and its buffered heading after them. */
static char *cause_in(const char *output)
{
    static const char *const signs[] = {"Failed status", "fail",      "couldn't", "unable",
                                        "error",         "not found", "did not",  "cannot"};
    AUTO(string_list) lines = {0};
    text_split(output, "\n", &lines);
    for (size_t sign = 0; sign < COUNT_OF(signs); sign++)
        for (size_t i = 0; i < lines.count; i++)
            if (strcasestr(lines.items[i], signs[sign]))
                return untrusted_to_line(lines.items[i], MAX_QUOTE);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (line[strspn(line, "-* ")] && !strstr(line, "Waiting for client"))
            return strstr(line, "BW Test") ? xstrdup("it gave no reason")
                                           : untrusted_to_line(line, MAX_QUOTE);
    }
    return xstrdup("it hung");
}

static void describe_suspect(struct buffer *text, const char *device,
                             const struct perftest_outputs *outputs, double out, double in)
{
    if (isnan(out) || isnan(in)) {
        AUTO_FREE char *cause = cause_in(isnan(out) ? outputs->sending : outputs->receiving);
        buffer_printf(text, "ib_write_bw fails on %s (%s)", device, cause);
    } else if (out == 0 && in == 0) {
        buffer_printf(text, "ib_write_bw gets nothing through %s", device);
    } else if (out == 0 || in == 0) {
        buffer_printf(text, "ib_write_bw on %s %s nothing", device, out > 0 ? "receives" : "sends");
    } else {
        buffer_printf(text, "ib_write_bw on %s sends %.4g Gb/s and receives %.4g", device, out, in);
    }
}

static const char *meaning_of(const struct rail *rail, double out, double in, double control)
{
    if (isnan(out) || isnan(in))
        return "";
    if (out == 0 || in == 0)
        return ", so the path is dead: look at its VLAN, its routes and the switch's MTU";
    if (fmin(out, in) < HEALTHY_SHARE * control)
        return ", so the NIC or the fabric is slow without NCCL too";
    if (control < rail->enough_gigabits)
        return ", which is too little to clear the rail";
    return ", so that rail is healthy: suspect the GPU's way to the NIC, or NCCL's settings there";
}

char *perftest_evidence(const struct rail *rail, const struct perftest_outputs *outputs)
{
    struct buffer text = {0};
    double out = read_gigabits(outputs->sending);
    double in = read_gigabits(outputs->receiving);
    double control = outputs->control ? read_gigabits(outputs->control) : NAN;
    describe_suspect(&text, rail->ports[RAIL_SUSPECT].device, outputs, out, in);
    if (control > 0)
        buffer_printf(&text, ", where a healthy pair gets %.4g Gb/s%s", control,
                      meaning_of(rail, out, in, control));
    else if (outputs->control)
        buffer_append_text(&text, ", but a healthy pair gets no figure, so this proves nothing");
    else
        buffer_append_text(&text, ", with no healthy pair to compare");
    return buffer_take(&text);
}
