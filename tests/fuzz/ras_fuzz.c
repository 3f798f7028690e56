/* Any text, as one reply of NCCL's RAS or as two. */
#include "holdup.h"
#include "logs/ras.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct job_model *job = job_model_create();
    struct ras_reader *reader = ras_reader_create(RAS_IN_ORDER);
    for (size_t i = 0; i <= size % 2; i++)
        ras_reader_take_text(reader, text);
    ras_reader_finish(reader, job);
    require_sound_holdup(job);
    ras_reader_destroy(reader);
    job_model_destroy(job);
    return 0;
}
