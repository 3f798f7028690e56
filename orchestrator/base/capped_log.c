#include "base/capped_log.h"

#include <inttypes.h>
#include <string.h>

#include "base/output_queue.h"
#include "common/memory.h"

enum {
    MAX_SIZE = 64 << 20,
    END_SIZE = 16 << 20,
};

/* In the file and as it grows, so that the end costs no memory and outlasts a killed controller. */
static void drop_middle(struct capped_log *log)
{
    size_t middle = log->tail_start - log->head_end;
    log->dropped += middle - log->notice_size;
    AUTO_FREE char *notice =
        xformat("\n[nccl-orchestrate: %" PRIu64 " bytes are left out here; a log holds 64 MiB]\n",
                log->dropped);
    output_queue_replace_in_file(log->path, log->head_end, log->tail_start, notice);
    log->notice_size = strlen(notice);
    log->size -= middle - log->notice_size;
    log->tail_start = 0;
}

void capped_log_write(struct capped_log *log, const char *data, size_t size)
{
    if (log->size + size > MAX_SIZE && log->tail_start > log->head_end + END_SIZE)
        drop_middle(log);
    output_queue_append_to_file(log->path, data, size);
    log->size += size;
    if (!log->head_end && log->size >= END_SIZE)
        log->head_end = log->size;
    if (log->size + END_SIZE + size <= MAX_SIZE)
        log->tail_start = log->size;
}
