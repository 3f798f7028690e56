#include "results.h"

#include <stdlib.h>

void measurement_set_time(struct measurement *measurement, const struct shape *shape,
                          double time_us)
{
    measurement->time_us = time_us;
    measurement->algbw = time_us > 0 ? (double)shape_bytes(shape) / time_us / 1e3 : 0;
    measurement->busbw =
        measurement->algbw * collective_bus_factor(shape->collective, shape->ranks);
}

void row_release(struct row *row)
{
    free(row->process_time_us);
    free(row->process_wrong);
    *row = (struct row){0};
}

void totals_add(struct totals *totals, const struct row *row)
{
    totals->rows++;
    totals->busbw_sum += row->out_of_place.busbw + row->in_place.busbw;
    for (int process = 0; process < row->processes; process++) {
        if (row->process_wrong[process] && !totals->wrong) {
            totals->first_wrong_process = process;
            totals->first_wrong_bytes = shape_bytes(&row->shape);
        }
        totals->wrong += row->process_wrong[process];
    }
}
