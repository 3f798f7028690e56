#include "round_driver.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "model/members.h"
#include "model/wording.h"
#include "plan/bench_command.h"

enum {
    START_SECONDS = 120,
    /* Beyond what NCCL waits for a silent RDMA peer, so that its own error comes first. */
    NCCL_ROUND_SECONDS = 90,
    HOST_ROUND_SECONDS = 30,
    END_SECONDS = 15,
    CRASH_SECONDS = 1,
    FROZEN_SECONDS = 8,
    PROCESSES_A_SECOND = 20,
    MAX_CAUSE = 400,
};

static void allow(struct round_driver *driver, int seconds)
{
    driver->seconds_allowed = seconds + floor((double)driver->process_count / PROCESSES_A_SECOND);
    driver->deadline = clock_seconds() + driver->seconds_allowed;
}

static double figure_of(const json_t *value)
{
    return fmax(0, json_number_value(value));
}

static void take_ready(struct round_driver *driver, size_t rank, const json_t *record)
{
    struct search_job *search = driver->search;
    struct process *process = &driver->processes[rank];
    struct index_list *ranks = &driver->ranks[process->host];
    struct string_list *bus_ids = &search->bus_ids[process->host];
    if (process->is_ready || ranks->count == (size_t)search->state->hosts[process->host].gpus)
        return;
    process->is_ready = true;
    driver->ready_count++;
    if (!ranks->count)
        string_list_release(bus_ids);
    index_list_add(ranks, rank);
    string_list_adopt(bus_ids, untrusted_to_line(member_text(record, "bus_id"), MAX_CAUSE));
    for (size_t i = ranks->count - 1; i > 0 && ranks->items[i - 1] > rank; i--) {
        char *bus_id = bus_ids->items[i];
        ranks->items[i] = ranks->items[i - 1];
        bus_ids->items[i] = bus_ids->items[i - 1];
        ranks->items[i - 1] = rank;
        bus_ids->items[i - 1] = bus_id;
    }
    const char *memory = member_text(record, "memory");
    if (search->backend == BACKEND_NCCL && json_object_get(driver->memories, memory))
        search->state->shares_gpus = true;
    json_object_set_new(driver->memories, memory, json_true());
}

/* A failed group's members are stuck. The short wait lets a crash that caused it be reported. */
static void count_answer(struct round_driver *driver)
{
    if (--driver->awaited == 0 && driver->has_failure)
        driver->deadline = clock_seconds() + CRASH_SECONDS;
}

static void take_group(struct round_driver *driver, struct sample *sample, const json_t *record)
{
    sample->busbw = figure_of(json_object_get(record, "busbw"));
    sample->spread = figure_of(json_object_get(record, "spread"));
    sample->bytes = (size_t)json_integer_value(json_object_get(record, "bytes"));
    for (size_t i = 0; i < COUNT_OF(sample->directions); i++)
        sample->directions[i] = figure_of(json_array_get(json_object_get(record, "directions"), i));
    sample->outcome = json_array_size(json_object_get(record, "wrong_processes")) ? SAMPLE_WRONG
                      : sample->busbw > 0                                         ? SAMPLE_MEASURED
                                                                                  : SAMPLE_FAILED;
    count_answer(driver);
}

static void take_record(struct round_driver *driver, size_t host, const json_t *record)
{
    const char *kind = member_text(record, "record");
    const json_t *number = json_object_get(record, "process");
    size_t rank = (size_t)json_integer_value(number);
    if (!json_is_integer(number) || rank >= driver->process_count)
        return;
    struct process *process = &driver->processes[rank];
    if (process->has_spoken && process->host != host)
        return;
    process->host = host;
    process->has_spoken = process->was_heard = true;
    struct sample *sample =
        process->sample ? &driver->search->state->samples[process->sample - 1] : NULL;
    bool is_awaited = sample && sample->outcome == SAMPLE_PLANNED && !sample->cause;
    if (strcmp(kind, "ready") == 0) {
        take_ready(driver, rank, record);
    } else if (strcmp(kind, "group") == 0 && is_awaited) {
        take_group(driver, sample, record);
    } else if (strcmp(kind, "failure") == 0 && is_awaited && !driver->is_overdue) {
        sample->cause = untrusted_to_line(member_text(record, "cause"), MAX_CAUSE);
        driver->has_failure = true;
        count_answer(driver);
    }
}

static void take_line(void *context, const struct node *node, const char *line, size_t size)
{
    json_auto_t *record = json_loadb(line, size, 0, NULL);
    take_record(context, node->index, record);
}

static void send_group(struct round_driver *driver, size_t index, struct buffer *text)
{
    const struct sample *sample = &driver->search->state->samples[index];
    const char *separator = driver->awaited++ ? " " : "";
    for (size_t i = 0; i < sample->size; i++) {
        struct member member = sample->members[i];
        const struct index_list *ranks = &driver->ranks[member.host];
        for (size_t gpu = 0; gpu < ranks->count; gpu++) {
            if (member.gpu != EVERY_GPU && (size_t)member.gpu != gpu)
                continue;
            buffer_printf(text, "%s%zu", separator, ranks->items[gpu]);
            driver->processes[ranks->items[gpu]].sample = index + 1;
            separator = ",";
        }
    }
}

static void begin_progress(struct search_job *search)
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
        snprintf(search->phase, sizeof(search->phase), "%s", names[last->stage]);
    console_phase_end("%zu hosts, %s backend", search->hosts_launched,
                      backend_names[search->backend]);
    console_phase_begin(search->phase);
}

static void note_sample(const struct search_job *search, const struct sample *sample)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < sample->size; i++)
        string_list_add(&names, search->nodes[sample->members[i].host]->host->name);
    AUTO_FREE char *list = hostlist_fold(&names);
    AUTO_FREE char *gpus =
        sample->members[0].gpu == EVERY_GPU
            ? xstrdup("")
            : xformat(", ranks %d and %d", sample->members[0].gpu, sample->members[1].gpu);
    console_note(VERBOSITY_VERBOSE, "%s%s: %s, %s at %s, steady to %.1f%%", list, gpus,
                 sample_outcome_names[sample->outcome], rate_text(sample->busbw).text,
                 size_to_text(sample->bytes).text, sample->spread * 100);
}

static void describe_groups(struct buffer *text, const struct sample *samples, size_t count,
                            bool are_alone, bool are_controls)
{
    size_t groups = 0;
    size_t largest = 0;
    size_t broken = 0;
    double slowest = INFINITY;
    double fastest = 0;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        if ((sample->size == 1) != are_alone ||
            (sample->stage == STAGE_RETEST && sample->is_control) != are_controls)
            continue;
        groups++;
        largest = sample->size > largest ? sample->size : largest;
        broken += sample->outcome != SAMPLE_MEASURED;
        slowest = sample->outcome == SAMPLE_MEASURED ? fmin(slowest, sample->busbw) : slowest;
        fastest = sample->outcome == SAMPLE_MEASURED ? fmax(fastest, sample->busbw) : fastest;
    }
    if (!groups)
        return;
    buffer_append_text(text, text->size ? "; " : "");
    if (largest > 2 && groups == 1)
        buffer_printf(text, "%zu hosts together", largest);
    else
        buffer_printf(text, "%zu %s%s%s%s", groups, are_controls ? "control " : "",
                      are_alone     ? "host"
                      : largest > 2 ? "group"
                                    : "pair",
                      plural(groups), are_alone ? " alone" : "");
    if (groups - broken > 1)
        buffer_printf(text, ": %s to %s", rate_text(slowest).text, rate_text(fastest).text);
    else if (groups > broken)
        buffer_printf(text, ": %s", rate_text(fastest).text);
    if (broken)
        buffer_printf(text, ", %zu failed", broken);
}

/* A line for the latest round, and with -v one for each group. */
static void end_progress(struct search_job *search)
{
    const struct isolate_state *state = search->state;
    if (!*search->phase)
        return;
    size_t first = isolate_state_round_start(state);
    AUTO(buffer) text = {0};
    for (size_t i = first; i < state->sample_count; i++)
        note_sample(search, &state->samples[i]);
    for (int are_controls = 0; are_controls < 2; are_controls++)
        for (int are_alone = 1; are_alone >= 0; are_alone--)
            describe_groups(&text, state->samples + first, state->sample_count - first, are_alone,
                            are_controls);
    console_phase_end("%s", buffer_text(&text));
    *search->phase = '\0';
}

bool search_job_has_work(struct search_job *search)
{
    if (isolate_state_awaits_round(search->state))
        return true;
    end_progress(search);
    search->is_concluded = !isolate_plan(search->state, &search->conclusion);
    return !search->is_concluded;
}

/* Groups that share a GPU would disturb each other, so they take turns. */
static void send_round(void *context, struct buffer *text)
{
    struct round_driver *driver = context;
    struct search_job *search = driver->search;
    const struct isolate_state *state = search->state;
    if (driver->ready_count < driver->process_count || driver->awaited || driver->is_overdue ||
        driver->has_failure || search->is_concluded)
        return;
    if (search_job_has_work(search)) {
        begin_progress(search);
        for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++)
            if (state->samples[i].outcome == SAMPLE_PLANNED &&
                !(state->shares_gpus && driver->awaited))
                send_group(driver, i, text);
    }
    buffer_append_char(text, '\n');
    allow(driver, search->is_concluded              ? END_SECONDS
                  : search->backend == BACKEND_NCCL ? NCCL_ROUND_SECONDS
                                                    : HOST_ROUND_SECONDS);
}

/*
 * Silence counts only while most others are heard, so a stall on our side blames nobody. The mark
 * stays, since ending a job wakes a stopped process.
 */
static void check_for_frozen(struct round_driver *driver)
{
    size_t heard = 0;
    for (size_t i = 0; i < driver->process_count; i++)
        heard += driver->processes[i].was_heard;
    for (size_t i = 0; i < driver->process_count; i++) {
        struct process *process = &driver->processes[i];
        if (process->was_heard)
            process->silent_seconds = 0;
        else if (process->has_spoken && heard * 2 >= driver->process_count)
            process->is_frozen |= ++process->silent_seconds >= FROZEN_SECONDS;
        process->was_heard = false;
        driver->is_overdue |= process->is_frozen;
    }
}

static bool is_overdue(void *context)
{
    struct round_driver *driver = context;
    double now = clock_seconds();
    if (now >= driver->next_check && !driver->search->is_concluded) {
        driver->next_check = now + 1;
        check_for_frozen(driver);
    }
    driver->is_overdue |= now > driver->deadline;
    return driver->is_overdue;
}

/* Tree and NVLS would hide a weak network between two hosts. */
static void add_variables(UNUSED void *context, UNUSED const struct node *node,
                          struct environment *environment)
{
    environment_add(environment, ENV_SET_TEXT, "NCCL_ALGO", "Ring");
}

void round_driver_create(struct round_driver *driver, struct search_job *search, const char *logs)
{
    size_t hosts = search->state->host_count;
    *driver = (struct round_driver){
        .search = search,
        .job = {.nodes = xcalloc(hosts, sizeof(struct node *)),
                .keeps_nccl_log = true,
                .uses_no_devices = search->backend == BACKEND_HOST,
                .under_prefix = true,
                .logs = logs,
                .output = job_echo,
                .record = take_line,
                .input = send_round,
                .variables = add_variables,
                .is_overdue = is_overdue,
                .context = driver},
        .slots = xcalloc(hosts, sizeof(int)),
        .ranks = xcalloc(hosts, sizeof(struct index_list)),
        .memories = json_object(),
    };
    struct job *job = &driver->job;
    job->slots = driver->slots;
    for (size_t i = 0; i < hosts; i++) {
        driver->slots[i] = search->state->hosts[i].gpus;
        if (!search->state->hosts[i].is_out)
            job->nodes[job->node_count++] = search->nodes[i];
    }
    bench_groups_command(search->backend, &job->words);
    driver->process_count = (size_t)job_process_count(job);
    driver->processes = xcalloc(driver->process_count, sizeof(*driver->processes));
    allow(driver, START_SECONDS + (int)job->node_count / 2);
}

void round_driver_release(struct round_driver *driver)
{
    for (size_t i = 0; i < driver->search->state->host_count; i++)
        free(driver->ranks[i].items);
    json_decref(driver->memories);
    string_list_release(&driver->job.words);
    free(driver->job.nodes);
    free(driver->processes);
    free(driver->ranks);
    free(driver->slots);
}
