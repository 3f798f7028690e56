#include "report/isolation_json.h"

#include <stdlib.h>

#include "common/text.h"
#include "config/hostlist.h"
#include "report/json.h"

static json_t *names_of(const struct account *account, const struct index_list *hosts)
{
    json_t *names = json_array();
    for (size_t i = 0; i < hosts->count; i++)
        json_array_append_new(names, json_from_text(account->hosts[hosts->items[i]].name));
    return names;
}

static json_t *figure_or_null(double figure)
{
    return figure > 0 ? json_real(figure) : json_null();
}

static void set_unless_empty(json_t *object, const char *key, json_t *array)
{
    if (json_array_size(array))
        json_object_set(object, key, array);
    json_decref(array);
}

static json_t *suspect_to_json(const struct account *account, size_t index)
{
    static const char *const kinds[] = {"host", "nic", "link"};
    static const char *const causes[] = {"slow",         "slow-inside", "slow-uplink",
                                         "wrong-values", "failed",      "failed"};
    const struct suspect *suspect = &account->conclusion->suspects[index];
    const struct case_file *file = &account->case_files[index];
    json_t *object = json_pack("{s:s, s:o, s:s, s:o, s:o}", "kind", kinds[suspect->kind], "hosts",
                               names_of(account, &suspect->hosts), "cause", causes[suspect->cause],
                               "busbw", figure_or_null(suspect->busbw), "healthy_busbw",
                               figure_or_null(suspect->healthy_busbw));
    json_t *gpus = json_array();
    for (size_t i = 0; i < file->gpus.count; i++)
        json_array_append_new(gpus, json_integer((json_int_t)file->gpus.items[i]));
    set_unless_empty(object, "gpus", gpus);
    set_unless_empty(object, "nics", json_from_list(&file->nics));
    set_unless_empty(object, "switches", json_from_list(&file->switches));
    json_object_set_new(object, "evidence", json_from_list(&file->evidence));
    return object;
}

/* Each cell has its best figure, so a disturbance that a retry dismissed does not show. */
static json_t *matrix_to_json(const struct account *account)
{
    const struct inquiry *inquiry = account->inquiry;
    size_t count = inquiry->host_count;
    double *cells = xcalloc(count * count, sizeof(*cells));
    for (size_t i = 0; i < inquiry->sample_count; i++) {
        const struct sample *sample = &inquiry->samples[i];
        for (int from = 0; from < 2 && sample_is_pair(sample) && sample->outcome == SAMPLE_MEASURED;
             from++) {
            double *cell = &cells[sample->members[from].host * count + sample->members[!from].host];
            double busbw = sample->directions[from] > 0 ? sample->directions[from] : sample->busbw;
            *cell = busbw > *cell ? busbw : *cell;
        }
    }
    json_t *hosts = json_array();
    json_t *rows = json_array();
    for (size_t from = 0; from < count; from++) {
        json_t *row = json_array();
        for (size_t to = 0; to < count; to++)
            json_array_append_new(row, figure_or_null(cells[from * count + to]));
        json_array_append_new(rows, row);
        json_array_append_new(hosts, json_string(account->hosts[from].name));
    }
    free(cells);
    return json_pack("{s:o, s:s, s:o}", "hosts", hosts, "backend", backend_names[account->backend],
                     "busbw", rows);
}

static void offer_drain(const struct account *account, json_t *members)
{
    struct string_list names = {0};
    for (size_t i = 0; i < account->conclusion->suspect_count; i++) {
        const struct suspect *suspect = &account->conclusion->suspects[i];
        if (suspect->kind != SUSPECT_LINK)
            string_list_add(&names, account->hosts[suspect->hosts.items[0]].name);
    }
    char *list = hostlist_fold(&names);
    struct buffer line = {0};
    buffer_append_text(&line, "scontrol update NodeName=");
    shell_quote(&line, list);
    buffer_append_text(&line, " State=DRAIN Reason='nccl-orchestrate isolate'");
    if (names.count)
        json_object_set_new(members, "drain", json_from_text(line.data));
    buffer_release(&line);
    free(list);
    string_list_release(&names);
}

json_t *json_from_account(const struct account *account, const struct cluster *cluster)
{
    const struct conclusion *conclusion = account->conclusion;
    json_t *suspects = json_array();
    for (size_t i = 0; i < conclusion->suspect_count; i++)
        json_array_append_new(suspects, suspect_to_json(account, i));
    json_t *object = json_pack(
        "{s:o, s:i, s:i, s:b, s:s, s:o, s:o, s:o, s:o}", "suspects", suspects, "rounds",
        conclusion->rounds, "narrowing_rounds", conclusion->narrowing_rounds, "conclusive",
        conclusion_is_certain(conclusion), "backend", backend_names[account->backend],
        "healthy_busbw", figure_or_null(conclusion->healthy_busbw), "least_loss",
        json_real(conclusion->least_loss), "good_hosts", names_of(account, &conclusion->good),
        "exclude", names_of(account, &conclusion->excluded));
    if (account->inquiry->all_pairs)
        json_object_set_new(object, "matrix", matrix_to_json(account));
    if (cluster->is_allocation || cluster->uses_srun)
        offer_drain(account, object);
    return object;
}

static json_t *sample_to_json(const struct account *account, const struct sample *sample)
{
    static const char *const stages[] = {"search", "all-pairs", "uplinks", "paths",
                                         "ring",   "gpus",      "retest"};
    json_t *hosts = json_array();
    json_t *ranks = json_array();
    json_t *directions = json_array();
    for (size_t i = 0; i < sample->size; i++) {
        json_array_append_new(hosts, json_string(account->hosts[sample->members[i].host].name));
        if (sample->members[i].gpu != EVERY_GPU)
            json_array_append_new(ranks, json_integer(sample->members[i].gpu));
    }
    for (size_t i = 0; i < COUNT_OF(sample->directions) && sample->directions[0] > 0; i++)
        json_array_append_new(directions, json_real(sample->directions[i]));
    json_t *object =
        json_pack("{s:i, s:s, s:o, s:s, s:o, s:f, s:I, s:o*}", "round", sample->round + 1, "stage",
                  stages[sample->stage], "hosts", hosts, "outcome",
                  sample_outcome_names[sample->outcome], "busbw", figure_or_null(sample->busbw),
                  "spread", sample->spread, "bytes", (json_int_t)sample->bytes, "cause",
                  sample->cause ? json_masked_text("", sample->cause) : NULL);
    if (sample->is_control)
        json_object_set_new(object, "control", json_true());
    set_unless_empty(object, "local_ranks", ranks);
    set_unless_empty(object, "directions", directions);
    return object;
}

json_t *json_from_samples(const struct account *account)
{
    json_t *samples = json_array();
    for (size_t i = 0; i < account->inquiry->sample_count; i++)
        json_array_append_new(samples, sample_to_json(account, &account->inquiry->samples[i]));
    return samples;
}
