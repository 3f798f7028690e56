/* What ib_write_bw --report_gbits printed, and what that says of a rail. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/isolate_summary.h"
#include "common/text.h"
#include "common/untrusted.h"

#define AVERAGE_COLUMN 4
#define MAX_QUOTE 200

/* A row has the bytes, the iterations, the peak and the average. Warnings may stand before it. */
static double read_gigabits(const char *output)
{
    const char *line = strstr(output, "BW average[Gb/sec]");
    while (line && (line = strchr(line, '\n'))) {
        const char *next = ++line;
        double number = 0;
        int columns = 0;
        for (char *end = NULL; columns < AVERAGE_COLUMN; columns++, next = end) {
            number = strtod(next, &end);
            if (end == next)
                break;
        }
        if (columns == AVERAGE_COLUMN && isfinite(number) && number >= 0)
            return number;
    }
    return NAN;
}

static void quote_failure(struct suspect_details *details, const struct rail *rail,
                          const char *output)
{
    struct string_list lines = {0};
    text_split(output, "\n", &lines);
    char *last =
        untrusted_to_line(lines.count ? lines.items[lines.count - 1] : "it hung", MAX_QUOTE);
    string_list_addf(&details->evidence, "ib_write_bw gave no figure on %s (%s)",
                     rail->ports[0].device, last);
    free(last);
    string_list_release(&lines);
}

void suspect_details_add_perftest(struct suspect_details *details, const struct rail *rail,
                                  const char *const outputs[2])
{
    double out = read_gigabits(outputs[0]);
    double in = read_gigabits(outputs[1]);
    if (isnan(out) || isnan(in)) {
        quote_failure(details, rail, outputs[!isnan(out)]);
        return;
    }
    const char *meaning = "";
    if (rail->enough_gigabits > 0)
        meaning = fmin(out, in) < rail->enough_gigabits
                      ? ", so the NIC or the fabric is slow without NCCL too"
                      : ", so the fabric is healthy: suspect the GPU's way to the NIC, or NCCL's "
                        "settings there";
    string_list_addf(&details->evidence, "ib_write_bw on %s sends %.4g Gb/s and receives %.4g%s",
                     rail->ports[0].device, out, in, meaning);
}
