/* A log read and checked as `import` does it. */
#pragma once

#include "common/buffer.h"
#include "logs/nccl_tests.h"
#include "unit.h"

#define SETTINGS "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 2097152 step: 2(factor) iters: 20\n"
#define DEVICE(rank, host) "#  Rank  " #rank " Group  0 Pid 91 on " host " device  0 [0x1a] H100\n"
#define COLUMNS "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
#define HEADING SETTINGS DEVICE(0, "7gpu") DEVICE(1, "gpu2") COLUMNS
#define ROW_1                                                                                      \
    "   1048576   262144   float   sum   -1   100.0  10.49  10.49   0   104.9  10.00  10.00   0\n"
#define ROW_2                                                                                      \
    "   2097152   524288   float   sum   -1   100.0  20.97  20.97   0   104.9  20.00  20.00   0\n"
#define FOOTER "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 15.365 \n"
#define REPORT HEADING ROW_1 ROW_2 FOOTER
#define REPORT_READS "all_reduce 2 ranks 2 rows 20.97 pass;"

struct reading {
    struct table_reader *reader;
    struct findings findings;
};

struct reading read_log(const char *name, const char *data, size_t size);
const struct result *result_at(const struct reading *reading, size_t index);
void reading_release(struct reading *reading);

/* "COLLECTIVE N ranks N rows PEAK pass|fail;" for each run, and then " ID" for each finding. */
char *reading_digest(const struct reading *reading);
void assert_reads(const char *log, const char *digest);
