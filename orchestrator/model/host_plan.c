#include "model/host_plan.h"

static void visit_texts(struct host_plan *plan, void (*visit)(char **text))
{
    char **texts[] = {&plan->interface,       &plan->address,      &plan->subnet,
                      &plan->nccl_interface,  &plan->hcas,         &plan->gid_index,
                      &plan->mpi.home,        &plan->mpi.mpirun,   &plan->mpi.version,
                      &plan->nccl.folder,     &plan->libraries,    &plan->bench_replaces,
                      &plan->conda_artifacts, &plan->ring_settings};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        visit(texts[i]);
}

static void duplicate(char **text)
{
    *text = xstrdup_optional(*text);
}

static void discard(char **text)
{
    free(*text);
}

struct host_plan host_plan_copy(const struct host_plan *plan)
{
    struct host_plan copy = *plan;
    visit_texts(&copy, duplicate);
    json_incref(copy.forecast);
    return copy;
}

void host_plan_release(struct host_plan *plan)
{
    visit_texts(plan, discard);
    json_decref(plan->forecast);
    *plan = (struct host_plan){0};
}

void plan_set(char **field, const char *text)
{
    char *copy = xstrdup_optional(text);
    free(*field);
    *field = copy;
}

bool home_is_path(const char *home)
{
    return *home == '/' || *home == '~';
}
