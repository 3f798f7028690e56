#include "round_progress.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/units.h"
#include "config/hostlist.h"
#include "report/console.h"

void round_progress_begin(struct search_job *search)
{
    static const char *const names[] = {[STAGE_UPLINKS] = "uplinks",
                                        [STAGE_PATHS] = "paths",
                                        [STAGE_RING] = "ring",
                                        [STAGE_GPUS] = "GPUs",
                                        [STAGE_RETEST] = "retest"};
    const struct sample *last = &search->state->samples[search->state->sample_count - 1];
    if (*search->phase)
        return;
    if (last->stage <= STAGE_MATRIX)
        snprintf(search->phase, sizeof(search->phase), "round %d", last->round + 1);
    else
        snprintf(search->phase, sizeof(search->phase), "%s",
                 last->stage == STAGE_RETEST && last->is_control ? "control" : names[last->stage]);
    console_phase_end("%zu hosts, %s backend", search->hosts_launched,
                      backend_names[search->backend]);
    console_phase_begin(search->phase);
}

static void note_sample(const struct search_job *search, const struct sample *sample)
{
    struct string_list names = {0};
    for (size_t i = 0; i < sample->size; i++)
        string_list_add(&names, search->nodes[sample->members[i].host]->host->name);
    char *list = hostlist_fold(&names);
    char *gpus = sample->members[0].gpu == EVERY_GPU
                     ? xstrdup("")
                     : xformat(", ranks %d and %d", sample->members[0].gpu, sample->members[1].gpu);
    console_note(VERBOSITY_VERBOSE, "%s%s: %s, %.3g GB/s at %s, steady to %.1f%%", list, gpus,
                 sample_outcome_names[sample->outcome], sample->busbw,
                 size_to_text(sample->bytes).text, sample->spread * 100);
    free(gpus);
    free(list);
    string_list_release(&names);
}

static void describe_groups(struct buffer *text, const struct sample *samples, size_t count,
                            bool are_alone)
{
    size_t groups = 0;
    size_t largest = 0;
    size_t broken = 0;
    double least = INFINITY;
    double most = 0;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        if ((sample->size == 1) != are_alone)
            continue;
        groups++;
        largest = sample->size > largest ? sample->size : largest;
        broken += sample->outcome != SAMPLE_MEASURED;
        least = sample->outcome == SAMPLE_MEASURED ? fmin(least, sample->busbw) : least;
        most = sample->outcome == SAMPLE_MEASURED ? fmax(most, sample->busbw) : most;
    }
    if (!groups)
        return;
    buffer_append_text(text, text->size ? "; " : "");
    if (largest > 2 && groups == 1)
        buffer_printf(text, "%zu hosts together", largest);
    else
        buffer_printf(text, "%zu %s%s%s", groups,
                      are_alone     ? "host"
                      : largest > 2 ? "group"
                                    : "pair",
                      plural(groups), are_alone ? " alone" : "");
    if (groups - broken > 1)
        buffer_printf(text, ": %.3g to %.3g GB/s", least, most);
    else if (groups > broken)
        buffer_printf(text, ": %.3g GB/s", most);
    if (broken)
        buffer_printf(text, ", %zu failed", broken);
}

void round_progress_end(struct search_job *search)
{
    const struct isolate_state *state = search->state;
    if (!*search->phase)
        return;
    size_t first = isolate_state_round_start(state);
    struct buffer text = {0};
    for (size_t i = first; i < state->sample_count; i++)
        note_sample(search, &state->samples[i]);
    describe_groups(&text, state->samples + first, state->sample_count - first, true);
    describe_groups(&text, state->samples + first, state->sample_count - first, false);
    console_phase_end("%s", buffer_text(&text));
    buffer_release(&text);
    *search->phase = '\0';
}
