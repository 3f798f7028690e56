#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/untrusted.h"
#include "fleet/task.h"

enum {
    INQUIRY_SECONDS = 4,
    MAX_ANSWER = 1 << 20,
    MAX_NAME = 64,
};

struct question {
    struct hang_inquiry *inquiry;
    const char *host;
    struct task *task;
    struct buffer states;
    struct buffer nccl_status;
};

struct hang_inquiry {
    struct job_outcome *outcome;
    struct question *questions;
    size_t count;
    size_t running;
    double deadline;
    bool is_concluded;
};

static void on_states(void *context, const char *data, size_t size)
{
    buffer_append_capped(&((struct question *)context)->states, data, size, MAX_ANSWER);
}

static void on_nccl_status(void *context, const char *data, size_t size)
{
    buffer_append_capped(&((struct question *)context)->nccl_status, data, size, MAX_ANSWER);
}

static void on_ended(void *context, UNUSED int status, UNUSED const char *cause)
{
    struct question *question = context;
    question->task = NULL;
    question->inquiry->running--;
}

static void ask(struct question *question, struct node *node, bool asks_nccl)
{
    static const struct task_events events = {
        .output = on_states, .reports = on_nccl_status, .ended = on_ended};
    const struct job_outcome *outcome = question->inquiry->outcome;
    struct buffer arguments = {0};
    wire_put_u8(&arguments, asks_nccl);
    for (uint32_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->host == question->host && rank->pid && !rank->end_order) {
            wire_put_u32(&arguments, i);
            wire_put_u32(&arguments, rank->pid);
        }
    }
    if (arguments.size > 1 && node_is_usable(node)) {
        question->task = task_start(node, TASK_INQUIRE, &arguments, &events, question);
        question->inquiry->running++;
    }
    buffer_release(&arguments);
}

struct hang_inquiry *hang_inquiry_start(const struct job *job, struct job_outcome *outcome)
{
    size_t count = job->node_count;
    struct hang_inquiry *inquiry = xcalloc(1, sizeof(*inquiry));
    *inquiry = (struct hang_inquiry){outcome, xcalloc(count, sizeof(struct question)), count,
                                     .deadline = clock_seconds() + INQUIRY_SECONDS};
    for (size_t i = 0; i < count; i++) {
        inquiry->questions[i] = (struct question){inquiry, .host = job->nodes[i]->host->name};
        /* Any host speaks for all, unless it is the one that is stuck or cut off. */
        ask(&inquiry->questions[i], job->nodes[i], i == 0 || i == count / 2 || i == count - 1);
    }
    return inquiry;
}

static void take_answer(struct job_outcome *outcome, const struct question *question)
{
    for (struct wire_reader reader = wire_read(&question->states); wire_more(&reader);) {
        uint32_t number = wire_get_u32(&reader);
        struct rank_process process = {.pid = wire_get_u32(&reader)};
        process.state = (char)wire_get_u8(&reader);
        process.has_run = wire_get_u8(&reader);
        const char *name = wire_get_text(&reader);
        const char *waits_in = wire_get_text(&reader);
        if (reader.failed || number >= outcome->rank_count ||
            outcome->ranks[number].host != question->host)
            break;
        struct rank_outcome *rank = &outcome->ranks[number];
        process.name = untrusted_to_line(name, MAX_NAME);
        process.waits_in = untrusted_to_line(waits_in, MAX_NAME);
        *APPEND(rank->processes, rank->process_count) = process;
    }
    for (size_t i = 0; i < outcome->rank_count && question->task && !question->states.size; i++)
        outcome->ranks[i].is_unanswered |= outcome->ranks[i].host == question->host;
    if (question->nccl_status.size)
        string_list_add(&outcome->nccl_statuses, buffer_text(&question->nccl_status));
}

bool hang_inquiry_conclude(struct hang_inquiry *inquiry)
{
    if (inquiry->is_concluded || (inquiry->running && clock_seconds() < inquiry->deadline))
        return inquiry->is_concluded;
    inquiry->is_concluded = true;
    for (size_t i = 0; i < inquiry->count; i++) {
        take_answer(inquiry->outcome, &inquiry->questions[i]);
        if (inquiry->questions[i].task)
            task_stop(inquiry->questions[i].task);
    }
    return true;
}

bool hang_inquiry_is_over(const struct hang_inquiry *inquiry)
{
    return !inquiry || (inquiry->is_concluded && !inquiry->running);
}

void hang_inquiry_destroy(struct hang_inquiry *inquiry)
{
    if (!inquiry)
        return;
    for (size_t i = 0; i < inquiry->count; i++) {
        buffer_release(&inquiry->questions[i].states);
        buffer_release(&inquiry->questions[i].nccl_status);
    }
    free(inquiry->questions);
    free(inquiry);
}
