/* How many processes and GPUs a job takes on each host. */
#include "job/job.h"

static int gpus_per_rank(const struct run *run)
{
    return run ? run->gpus_per_rank : 1;
}

static int run_slots(const struct run *run, const struct node *node)
{
    int each = gpus_per_rank(run);
    int fitting = node->facts.usable_gpus / each;
    int slots = node->host->slots;
    /* Without GPUs to count, a program's -g and -t share out the slots. */
    if (run && run->program && !node->facts.has_gpu)
        slots /= each;
    if (!slots || (each > 1 && fitting && slots > fitting))
        slots = fitting;
    return slots ? slots : 1;
}

int run_gpus(const struct run *run, const struct node *node)
{
    return run_slots(run, node) * gpus_per_rank(run);
}

int job_slots(const struct job *job, const struct node *node)
{
    return job->slots ? job->slots[node->index] : run_slots(job->run, node);
}

int job_process_count(const struct job *job)
{
    int count = 0;
    for (size_t i = 0; i < job->node_count; i++)
        count += job_slots(job, job->nodes[i]);
    return count;
}
