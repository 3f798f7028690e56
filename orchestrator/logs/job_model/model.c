/* Keeps what is fed to the model, within its limits. */
#include <stdio.h>
#include <string.h>

#include "common/untrusted.h"
#include "inside.h"

enum {
    MAX_RANKLESS = 1 << 16,
    MAX_GROUPS = 1 << 15,
    MAX_STANDINGS = 64, /* of one rank */
    MAX_OPERATIONS = 1 << 14,
    MAX_CALLS = 1 << 20,
    MAX_ENDINGS = 1 << 14,
    MAX_SHOWN_ENDINGS = 64,
    MAX_DETAIL_SIZE = 16 << 20,
    MAX_EVIDENCE = 1000,
    MAX_LABEL = 120,
};

struct job_model *job_model_create(void)
{
    return xcalloc(1, sizeof(struct job_model));
}

void job_model_destroy(struct job_model *job)
{
    if (!job)
        return;
    for (size_t i = 0; i < job->name_count; i++)
        free(job->names[i].text);
    for (size_t i = 0; i < job->member_count; i++) {
        for (size_t at = 0; at < job->members[i].event_count; at++)
            free(job->members[i].events[at].evidence);
        free(job->members[i].events);
        free(job->members[i].standings);
    }
    for (size_t i = 0; i < job->group_count; i++) {
        free(job->groups[i].name);
        free(job->groups[i].calls);
    }
    name_table_release(&job->name_indexes, NULL);
    name_table_release(&job->rankless, NULL);
    name_table_release(&job->group_indexes, NULL);
    name_table_release(&job->operation_indexes, NULL);
    string_list_release(&job->operations);
    free(job->names);
    free(job->ranks);
    free(job->members);
    free(job->groups);
    free(job->endings);
    free(job);
}

void job_model_allow_silence(struct job_model *job)
{
    job->allows_silence = true;
}

const struct member *member_of_rank(const struct job_model *job, int rank)
{
    bool is_known = rank >= 0 && (size_t)rank < job->rank_count && job->ranks[rank].member;
    return is_known ? &job->members[job->ranks[rank].member - 1] : NULL;
}

uint64_t rank_signs(const struct job_model *job, int rank)
{
    const struct member *member = member_of_rank(job, rank);
    return member ? member->signs : 0;
}

static struct member *add_rankless(struct job_model *job, int host, uint32_t pid)
{
    char key[32];
    size_t index = job->member_count;
    snprintf(key, sizeof(key), "%d %u", host, pid);
    if (host != NOBODY && job->rankless.count >= MAX_RANKLESS)
        return name_table_find(&job->rankless, key, &index) ? &job->members[index] : NULL;
    if (name_table_add(&job->rankless, key, &index))
        *APPEND(job->members, job->member_count) =
            (struct member){.rank = NOBODY, .host = host, .pid = pid};
    return &job->members[index];
}

/* NULL past the limits. */
static struct member *add_member(struct job_model *job, struct who who)
{
    int host = who.host ? name_add_spoken(job, who.host) : NOBODY;
    if (who.rank < 0 || who.rank >= MAX_RANKS)
        return add_rankless(job, host, host == NOBODY ? 0 : who.pid);
    rank_place(job, who.rank, host, 1);
    struct rank_place *place = &job->ranks[who.rank];
    place->pid = place->pid ? place->pid : who.pid;
    if (!place->member) {
        *APPEND(job->members, job->member_count) =
            (struct member){.rank = who.rank, .host = NOBODY};
        place->member = (uint32_t)job->member_count;
    }
    return &job->members[place->member - 1];
}

/* One at a time, since a large job has very many of these short arrays. */
static void *grow_detail(struct job_model *job, void *items, size_t count, size_t size)
{
    job->detail_size += size;
    return xreallocarray(items, count + 1, size);
}

static void add_event(struct job_model *job, struct member *member, const struct event *event,
                      const char *evidence)
{
    for (size_t i = 0; i < member->event_count; i++)
        if (member->events[i].sign == event->sign)
            return;
    if (job->detail_size > MAX_DETAIL_SIZE)
        return;
    member->events = grow_detail(job, member->events, member->event_count, sizeof(*event));
    struct event *added = &member->events[member->event_count++];
    *added = *event;
    added->evidence = evidence ? untrusted_to_line(evidence, MAX_EVIDENCE) : NULL;
    job->detail_size += evidence ? strlen(added->evidence) : 0;
}

void job_model_note(struct job_model *job, struct who who, enum sign sign, double time,
                    const char *evidence)
{
    struct member *member = add_member(job, who);
    if (!member)
        return;
    if (sign == SIGN_STARTING)
        member->signs &= ~(BIT(SIGN_FINISHED) | BIT(SIGN_EXITED));
    member->signs |= BIT(sign);
    if (time > 0 || evidence)
        add_event(job, member, &(struct event){.sign = sign, .time = time}, evidence);
}

/* Sets `index`, unless the table is full and lacks the name. */
static bool intern(struct name_table *table, const char *name, size_t most, size_t *index)
{
    *index = table->count;
    if (table->count == most)
        return name_table_find(table, name, index);
    name_table_add(table, name, index);
    return true;
}

static bool add_group(struct job_model *job, const char *name, size_t *index)
{
    if (!intern(&job->group_indexes, name, MAX_GROUPS, index))
        return false;
    if (*index == job->group_count)
        APPEND(job->groups, job->group_count)->name = untrusted_to_line(name, MAX_LABEL);
    return true;
}

void job_model_reach(struct job_model *job, int rank, const struct position *position)
{
    struct standing standing = {0, position->enqueued, position->completed};
    if (rank < 0 || rank >= MAX_RANKS || !add_group(job, position->group, &standing.group))
        return;
    struct member *member = add_member(job, (struct who){.rank = rank});
    member->signs |= BIT(position->enqueued > position->completed ? SIGN_WAITING : SIGN_HEARD);
    size_t at = 0;
    while (at < member->standing_count && member->standings[at].group != standing.group)
        at++;
    if (at == member->standing_count) {
        if (at == MAX_STANDINGS || job->detail_size > MAX_DETAIL_SIZE)
            return;
        member->standings = grow_detail(job, member->standings, at, sizeof(standing));
        member->standing_count++;
    }
    member->standings[at] = standing;
}

void job_model_call(struct job_model *job, int rank, const struct call *call)
{
    size_t index;
    size_t operation;
    /* Past calls leave room for those that ranks wait in. */
    size_t share = call->is_finished ? 2 : 1;
    if (rank < 0 || rank >= MAX_RANKS || job->call_count >= MAX_CALLS / share ||
        !add_group(job, call->group, &index) ||
        !intern(&job->operation_indexes, call->operation, MAX_OPERATIONS, &operation))
        return;
    if (operation == job->operations.count)
        string_list_adopt(&job->operations, untrusted_to_line(call->operation, MAX_LABEL));
    rank_place(job, rank, NOBODY, 0);
    struct group *group = &job->groups[index];
    *APPEND(group->calls, group->call_count) =
        (struct kept_call){call->sequence, rank, (uint32_t)operation};
    job->call_count++;
}

/* A launcher may tell of one process twice, and says more the second time. */
static struct kept_ending *find_ending(const struct job_model *job, const struct ending *ending)
{
    for (size_t i = job->ending_count; i-- > 0 && job->ending_count - i < MAX_SHOWN_ENDINGS;) {
        const struct ending *kept = &job->endings[i].ending;
        if (kept->launcher == ending->launcher && kept->who.rank < 0 &&
            job->endings[i].host == NOBODY && kept->is_of_launcher == ending->is_of_launcher &&
            kept->signal == ending->signal && kept->status == ending->status &&
            (ending->is_of_launcher ? !kept->who.pid
                                    : kept->who.pid && kept->who.pid == ending->who.pid))
            return &job->endings[i];
    }
    return NULL;
}

void job_model_end(struct job_model *job, const struct ending *ending)
{
    bool is_good = !ending->status && !ending->signal;
    if (ending->sender != SENDER_LAUNCHER && (ending->who.rank >= 0 || ending->who.host))
        job_model_note(job, ending->who, is_good ? SIGN_FINISHED : SIGN_ENDED, ending->time, NULL);
    struct kept_ending *kept = find_ending(job, ending);
    if (!kept && job->ending_count >= (is_good ? MAX_SHOWN_ENDINGS : MAX_ENDINGS))
        return;
    kept = kept ? kept : APPEND(job->endings, job->ending_count);
    double time = ending->time > 0 ? ending->time : kept->ending.time;
    kept->ending = *ending;
    kept->ending.time = time;
    kept->ending.who.host = NULL;
    kept->host = ending->who.host ? name_add_spoken(job, ending->who.host) : NOBODY;
}

static json_t *number_or_null(json_int_t number, bool is_known)
{
    return is_known ? json_integer(number) : json_null();
}

static json_t *json_of_ending(const struct job_model *job, const struct kept_ending *kept)
{
    static const char *const senders[] = {[SENDER_ITSELF] = "itself",
                                          [SENDER_KERNEL] = "kernel",
                                          [SENDER_LAUNCHER] = "launcher",
                                          [SENDER_SCHEDULER] = "scheduler",
                                          [SENDER_OUTSIDE] = "outside"};
    const struct ending *ending = &kept->ending;
    int host = kept->host != NOBODY ? kept->host : rank_host(job, ending->who.rank);
    return json_pack(
        "{s:s, s:b, s:o, s:s?, s:o, s:o, s:o, s:s?}", "launcher", ending->launcher, "of_launcher",
        ending->is_of_launcher, "rank", number_or_null(ending->who.rank, ending->who.rank >= 0),
        "host", name_text(job, host), "pid", number_or_null(ending->who.pid, ending->who.pid),
        "status", number_or_null(ending->status, !ending->signal && ending->status >= 0), "signal",
        number_or_null(ending->signal, ending->signal), "sender", senders[ending->sender]);
}

/* Those without a time keep their places. */
json_t *job_model_endings(const struct job_model *job)
{
    json_t *array = json_array();
    AUTO_FREE bool *is_shown = xcalloc(job->ending_count + 1, sizeof(*is_shown));
    for (size_t count = 0; count < job->ending_count && count < MAX_SHOWN_ENDINGS; count++) {
        size_t next = 0;
        while (is_shown[next])
            next++;
        for (size_t i = next + 1; i < job->ending_count; i++) {
            double time = job->endings[i].ending.time;
            if (!is_shown[i] && time > 0 && time < job->endings[next].ending.time)
                next = i;
        }
        is_shown[next] = true;
        json_array_append_new(array, json_of_ending(job, &job->endings[next]));
    }
    return array;
}
