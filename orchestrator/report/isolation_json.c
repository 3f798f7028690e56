#include "report/isolation_json.h"

#include "common/hostlist.h"
#include "common/text.h"
#include "model/json.h"

static json_t *names_of(const struct isolate_summary *summary, const struct index_list *hosts)
{
    json_t *names = json_array();
    for (size_t i = 0; i < hosts->count; i++)
        json_array_append_new(names, json_from_text(summary->hosts[hosts->items[i]].name));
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

static json_t *suspect_to_json(const struct isolate_summary *summary, size_t index)
{
    static const char *const kinds[] = {"host", "nic", "link"};
    static const char *const causes[] = {"slow",         "slow-inside", "slow-uplink",
                                         "wrong-values", "failed",      "failed"};
    const struct suspect *suspect = &summary->conclusion->suspects[index];
    const struct suspect_details *details = &summary->details[index];
    json_t *object = json_pack("{s:s, s:o, s:s, s:o, s:o}", "kind", kinds[suspect->kind], "hosts",
                               names_of(summary, &suspect->hosts), "cause", causes[suspect->cause],
                               "busbw", figure_or_null(suspect->busbw), "healthy_busbw",
                               figure_or_null(suspect->healthy_busbw));
    json_t *gpus = json_array();
    for (size_t i = 0; i < details->gpus.count; i++)
        json_array_append_new(gpus, json_integer((json_int_t)details->gpus.items[i]));
    set_unless_empty(object, "gpus", gpus);
    set_unless_empty(object, "nics", json_from_list(&details->nics));
    set_unless_empty(object, "switches", json_from_list(&details->switches));
    json_object_set_new(object, "evidence", json_from_list(&details->evidence));
    return object;
}

/* Each cell has its best figure, so a disturbance that a retry dismissed does not show. */
static json_t *matrix_to_json(const struct isolate_summary *summary)
{
    const struct isolate_state *state = summary->state;
    size_t count = state->host_count;
    AUTO_FREE double *cells = xcalloc(count * count, sizeof(*cells));
    for (size_t i = 0; i < state->sample_count; i++) {
        const struct sample *sample = &state->samples[i];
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
        json_array_append_new(hosts, json_string(summary->hosts[from].name));
    }
    return json_pack("{s:o, s:s, s:o}", "hosts", hosts, "backend", backend_names[summary->backend],
                     "busbw", rows);
}

static void offer_drain(const struct isolate_summary *summary, json_t *members)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < summary->conclusion->suspect_count; i++) {
        const struct suspect *suspect = &summary->conclusion->suspects[i];
        if (suspect->kind != SUSPECT_LINK)
            string_list_add(&names, summary->hosts[suspect->hosts.items[0]].name);
    }
    AUTO_FREE char *list = hostlist_fold(&names);
    AUTO(buffer) line = {0};
    buffer_append_text(&line, "scontrol update NodeName=");
    shell_quote(&line, list);
    buffer_append_text(&line, " State=DRAIN Reason='nccl-orchestrate isolate'");
    if (names.count)
        json_object_set_new(members, "drain", json_from_text(line.data));
}

json_t *json_from_isolate_summary(const struct isolate_summary *summary,
                                  const struct cluster *cluster)
{
    const struct conclusion *conclusion = summary->conclusion;
    json_t *suspects = json_array();
    for (size_t i = 0; i < conclusion->suspect_count; i++)
        json_array_append_new(suspects, suspect_to_json(summary, i));
    json_t *object = json_pack(
        "{s:o, s:i, s:i, s:b, s:s, s:o, s:o, s:o, s:o}", "suspects", suspects, "rounds",
        conclusion->rounds, "narrowing_rounds", conclusion->narrowing_rounds, "conclusive",
        conclusion_is_certain(conclusion), "backend", backend_names[summary->backend],
        "healthy_busbw", figure_or_null(conclusion->healthy_busbw), "least_loss",
        json_real(conclusion->least_loss), "good_hosts", names_of(summary, &conclusion->healthy),
        "exclude", names_of(summary, &conclusion->excluded));
    if (summary->state->all_pairs)
        json_object_set_new(object, "matrix", matrix_to_json(summary));
    if (cluster_uses_slurm(cluster))
        offer_drain(summary, object);
    return object;
}

static json_t *sample_to_json(const struct isolate_summary *summary, const struct sample *sample)
{
    static const char *const stages[] = {"search", "all-pairs", "uplinks", "paths",
                                         "ring",   "gpus",      "retest"};
    json_t *hosts = json_array();
    json_t *ranks = json_array();
    json_t *directions = json_array();
    for (size_t i = 0; i < sample->size; i++) {
        json_array_append_new(hosts, json_string(summary->hosts[sample->members[i].host].name));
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

json_t *json_from_samples(const struct isolate_summary *summary)
{
    json_t *samples = json_array();
    for (size_t i = 0; i < summary->state->sample_count; i++)
        json_array_append_new(samples, sample_to_json(summary, &summary->state->samples[i]));
    return samples;
}
