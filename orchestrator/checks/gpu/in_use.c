/* Whether a measurement would share a GPU with someone else's job. */
#include "../host_check.h"
#include "../rank_settings.h"
#include "common/units.h"
#include "hardware/gpus.h"

void check_gpus_are_free(const struct check *check, size_t index, const struct run *run, int needed)
{
    struct host_check host = host_check_at(check, index);
    AUTO_FREE char *visible =
        run ? rank_value(&host, run, "CUDA_VISIBLE_DEVICES")
            : xstrdup_optional(fact_text(host.facts, "env/CUDA_VISIBLE_DEVICES"));
    AUTO(string_list) busy = {0};
    for (int gpu = 0; gpu < gpu_count(host.facts); gpu++) {
        int place = gpu_place(host.facts, visible, gpu);
        if (place >= 0 && place < needed && gpu_is_busy(host.facts, gpu))
            string_list_addf(&busy, "%d", gpu);
    }
    AUTO_FREE char *list = string_list_join(&busy, ", ");
    if (busy.count)
        host_report(&host, SEVERITY_ERROR, FINDING_GPU_BUSY,
                    "see whose it is with `nvidia-smi`; wait for it, or choose others with "
                    "CUDA_VISIBLE_DEVICES or --exclude; --force measures beside it",
                    "GPU%s %s: in use by another job, which a measurement would disturb",
                    plural(busy.count), list);
}
