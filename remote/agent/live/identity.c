#include "identity.h"

#include <string.h>

#include "common/text.h"

/* From this step id on, Slurm means a batch script, an interactive shell or the like. */
#define FIRST_SPECIAL_STEP 0xfffffff0U

static const char *text_of(const struct string_list *variables, const char *name)
{
    const char *value = variables_get(variables, name);
    return value ? value : "";
}

static bool read_number(const struct string_list *variables, const char *name, uint32_t *number)
{
    uint64_t value;
    if (!text_to_number(text_of(variables, name), UINT32_MAX, &value))
        return false;
    *number = (uint32_t)value;
    return true;
}

static bool read_rank(const struct string_list *variables, const char *rank, const char *size,
                      struct rank_identity *identity)
{
    return read_number(variables, rank, &identity->rank) &&
           read_number(variables, size, &identity->size) && identity->rank < identity->size;
}

/* DeepSpeed, Accelerate and people's own scripts set the same variables as torchrun. */
static bool read_torch(const struct string_list *variables, struct rank_identity *identity)
{
    const char *run = text_of(variables, "TORCHELASTIC_RUN_ID");
    const char *port = text_of(variables, "MASTER_PORT");
    if (!read_rank(variables, "RANK", "WORLD_SIZE", identity))
        return false;
    if (read_number(variables, "LOCAL_RANK", &identity->local_rank))
        read_number(variables, "LOCAL_WORLD_SIZE", &identity->local_size);
    identity->launcher = *run ? "torchrun" : "";
    identity->job = xformat("torch %s %s", run, port);
    identity->meeting = text_of(variables, "MASTER_ADDR");
    if (*run && strcmp(run, "none") != 0)
        string_list_add(&identity->names, run);
    if (*port && *identity->meeting)
        string_list_addf(&identity->names, "%s:%s", identity->meeting, port);
    return true;
}

static bool read_mpi(const struct string_list *variables, struct rank_identity *identity)
{
    const char *name = text_of(variables, "PMIX_NAMESPACE");
    /* srun gives MPICH's variables too. */
    if (!read_rank(variables, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", identity) &&
        (variables_get(variables, "SLURM_PMI2_SRUN_PORT") ||
         variables_get(variables, "PMI_JOBID") ||
         !read_rank(variables, "PMI_RANK", "PMI_SIZE", identity)))
        return false;
    if (read_number(variables, "OMPI_COMM_WORLD_LOCAL_RANK", &identity->local_rank))
        read_number(variables, "OMPI_COMM_WORLD_LOCAL_SIZE", &identity->local_size);
    identity->launcher = "mpirun";
    identity->job = xformat("mpi %s", name);
    if (*name)
        string_list_add(&identity->names, name);
    return true;
}

static bool read_slurm(const struct string_list *variables, struct rank_identity *identity)
{
    uint32_t step;
    if (!read_number(variables, "SLURM_STEP_ID", &step) || step >= FIRST_SPECIAL_STEP ||
        !read_rank(variables, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", identity) ||
        strcmp(text_of(variables, "SLURM_JOB_NAME"), "nccl-orchestrate") == 0)
        return false;
    const char *job = text_of(variables, "SLURM_JOB_ID");
    identity->launcher = "srun";
    identity->job = xformat("slurm %s.%u", job, step);
    string_list_addf(&identity->names, "%s.%u", job, step);
    string_list_add(&identity->names, job);
    if (*text_of(variables, "SLURM_JOB_NAME"))
        string_list_add(&identity->names, text_of(variables, "SLURM_JOB_NAME"));
    return true;
}

/* Launchers nest, and the innermost one numbers the ranks. People know a job by the outermost. */
struct rank_identity identity_of(const struct string_list *variables)
{
    static bool (*const outer_first[])(const struct string_list *,
                                       struct rank_identity *) = {read_slurm, read_mpi, read_torch};
    const char *own_id = text_of(variables, "NCCL_ORCHESTRATE_JOB_ID");
    const char *own_name = text_of(variables, "NCCL_ORCHESTRATE_JOB_NAME");
    struct string_list names = {0};
    if (*own_id)
        string_list_add(&names, own_id);
    if (*own_name)
        string_list_add(&names, own_name);

    struct rank_identity identity = {0};
    const char *launcher = "a script";
    for (size_t i = 0; i < COUNT_OF(outer_first); i++) {
        struct rank_identity inner = {.meeting = ""};
        if (!outer_first[i](variables, &inner))
            continue;
        string_list_extend(&names, &inner.names);
        launcher = *inner.launcher ? inner.launcher : launcher;
        identity = inner;
    }
    identity.names = names;
    identity.launcher = *own_id ? "launch" : launcher;
    if (identity.job)
        identity.job = xformat("%s %s %u", own_id, identity.job, identity.size);
    return identity;
}

struct rank_identity identity_of_own(struct known_rank own)
{
    return (struct rank_identity){"launch", "own", "", .rank = own.rank, .size = own.size};
}
