#include "model/result.h"

#include <math.h>
#include <stdlib.h>

#include "model/percentile.h"

const char *result_collective(const struct result *result)
{
    return result->has_own_names ? result->collective_name : collective_names[result->collective];
}

const char *result_datatype(const struct result *result)
{
    return result->has_own_names ? result->datatype_name : datatype_names[result->datatype];
}

const char *result_reduction(const struct result *result)
{
    return result->has_own_names ? result->reduction_name : reduction_names[result->reduction];
}

const struct row *result_peak(const struct result *result)
{
    const struct row *peak = NULL;
    for (size_t i = 0; i < result->row_count; i++)
        if (!peak || result->rows[i].out_of_place.busbw >= peak->out_of_place.busbw)
            peak = &result->rows[i];
    return peak;
}

double result_average_busbw(const struct result *result)
{
    double sum = 0;
    double cells = 0;
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        bool has_both = !isnan(row->in_place.busbw);
        sum += row->out_of_place.busbw + (has_both ? row->in_place.busbw : 0);
        cells += has_both ? 2 : 1;
    }
    return result->row_count ? sum / cells : 0;
}

int64_t result_wrong_values(const struct result *result)
{
    int64_t total = -1;
    for (size_t i = 0; i < result->row_count * 2; i++) {
        const struct row *row = &result->rows[i / 2];
        int64_t wrong = i % 2 ? row->in_place.wrong : row->out_of_place.wrong;
        if (wrong >= 0)
            total = (total < 0 ? 0 : total) + wrong;
    }
    return result->failed_checks && total <= 0 ? result->failed_checks : total;
}

bool result_slowest(const struct result *result, struct slowest_process *slowest)
{
    size_t count = result->process_time_count;
    if (count < 2 || count != result->process_hosts.count)
        return false;
    AUTO_FREE double *sorted = xcalloc(count, sizeof(double));
    size_t worst = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = result->process_time_us[i];
        worst = sorted[i] > sorted[worst] ? i : worst;
    }
    *slowest = (struct slowest_process){(int)worst, result->process_time_us[worst],
                                        percentile_of(sorted, count, 50)};
    return slowest->median_us > 0;
}

void result_release(struct result *result)
{
    free(result->id);
    free(result->compared_with);
    free(result->name);
    free(result->library);
    free(result->transport);
    free(result->expected_from);
    free(result->program);
    free(result->source);
    free(result->collective_name);
    free(result->datatype_name);
    free(result->reduction_name);
    free(result->rows);
    free(result->process_time_us);
    free(result->process_was_wrong);
    string_list_release(&result->hosts);
    string_list_release(&result->process_hosts);
    *result = (struct result){0};
}
