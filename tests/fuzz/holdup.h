/* Whatever was fed to a model, what it says is printable and names someone. */
#pragma once

#include <string.h>

#include "fuzz.h"
#include "logs/job_model.h"

static inline void require_sound_holdup(const struct job_model *job)
{
    AUTO(holdup) holdup = job_model_compare(job);
    AUTO(findings) findings = {0};
    holdup_report(&holdup, SEVERITY_ERROR, NULL, &findings);
    require((holdup.sign == SIGN_NONE) == (holdup.count == 0));
    require(findings.count == (holdup.count > 0));
    require(!holdup.text || !strpbrk(holdup.text, "\033\r\n"));
    require(*job_state_name(job_model_state(job)));
}
