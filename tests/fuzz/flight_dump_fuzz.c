/* Any bytes, as the dumps of several ranks, are read or refused with a reason. */
#include "holdup.h"
#include "logs/flight_dump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_model *job = job_model_create();
    const char *text = (const char *)data;
    /* An input may hold a second dump, behind this mark. */
    const char *second = size ? memmem(text + 1, size - 1, "\x80\x02}", 3) : NULL;
    for (int rank = 0; rank < 3; rank++) {
        const char *start = rank == 1 && second ? second : text;
        struct error error = {0};
        int result = flight_dump_read(start, size - (size_t)(start - text), rank, job, &error);
        require(result == 0 || *error.text);
    }
    require_sound_holdup(job);
    job_model_destroy(job);
    return 0;
}
