#include "srun.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../child_pipes.h"
#include "../ssh/failure.h"
#include "common/text.h"

enum {
    MAX_COMPLAINTS = 4096,
};

/* Killing srun would leave its step to time out, holding the host's lock meanwhile. */
static const double leaving_seconds = 5;

/* The whole node, beside any other step, with its own limits and with output not cut into lines. */
static const char step_options[] =
    "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none --mpi=none "
    "--propagate=NONE --chdir=/ --unbuffered --quiet --job-name=nccl-orchestrate";

/* These lead srun to the allocation. Slurm's other variables would shape our steps. */
static const char *const kept_variables[] = {
    "SLURM_CONF",   "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_WORKING_CLUSTER",
    "SLURM_JOB_ID", "SLURM_SACK_SOCKET", "SLURM_JWT"};

/* Open MPI must not see Slurm, or it launches through it. The line says that the step runs. */
static const char step_script[] =
    "for name in $(env | sed -n 's/^\\(SLURMD\\{0,1\\}_[A-Z0-9_]*\\)=.*/\\1/p'); do unset "
    "\"$name\"; done; echo; ";

struct srun {
    struct ssh_stream *stream;
    struct child_pipes pipes;
    struct buffer complaints;
};

static bool take_output(void *context, int index, const char *data, size_t size)
{
    struct srun *srun = context;
    struct ssh_stream *stream = srun->stream;
    if (size == 0)
        return true;
    if (index == DIAGNOSTICS)
        buffer_append_keeping_ends(&srun->complaints, data, size, MAX_COMPLAINTS, CUT_MARK);
    if (index == OUTPUT && !stream->is_open && !stream_opened(stream))
        return false;
    return !stream->is_open || stream_received(stream, index == DIAGNOSTICS, data, size);
}

static void give_up(struct srun *srun, const char *what)
{
    const char *said = srun->complaints.size ? text_trim(srun->complaints.data) : "";
    stream_end(srun->stream, srun->stream->is_open ? SSH_LOST : SSH_UNREACHABLE,
               "check that the node is up and in this allocation (sinfo -R, squeue --me)", "%s%s%s",
               what, *said ? ": " : "", said);
}

bool srun_blames_slurm(const char *complaints)
{
    /* Recent versions print the time in place of the daemon's name. */
    return strstr(complaints, "slurmstepd") || strstr(complaints, "error: *** STEP ");
}

static void advance(void *context)
{
    struct srun *srun = context;
    if (!child_pipes_read(&srun->pipes, OUTPUT) || !child_pipes_read(&srun->pipes, DIAGNOSTICS))
        return;
    if (!srun->pipes.has_exited)
        child_pipes_write(&srun->pipes);
    else if (!srun->stream->is_open)
        give_up(srun, "Slurm started no step there");
    else if (srun_blames_slurm(buffer_text(&srun->complaints)))
        give_up(srun, "Slurm ended the step");
    else
        end_with_command(srun->stream);
}

/* PMIx's are there when the controller itself runs in a step, and would mislead mpirun. */
static bool is_withheld(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kept_variables); i++)
        if (strcmp(name, kept_variables[i]) == 0)
            return false;
    return text_starts_with(name, "SLURM_") || text_starts_with(name, "SRUN_") ||
           (text_starts_with(name, "PMIX_") && !text_starts_with(name, "PMIX_MCA_"));
}

static struct string_list withheld_variables(void)
{
    struct string_list names = {0};
    for (char **item = environ; *item; item++) {
        char *name = xstrndup(*item, strcspn(*item, "="));
        if (is_withheld(name))
            string_list_add(&names, name);
        free(name);
    }
    return names;
}

static int start_step(struct srun *srun, struct error *error)
{
    struct ssh_stream *stream = srun->stream;
    struct string_list words = {0};
    struct string_list withheld = withheld_variables();
    text_split(step_options, " ", &words);
    string_list_addf(&words, "--nodelist=%s", stream->target.address);
    /* Left to itself, a step repeats the job's request: one task's GPUs, or all nodes' on one. */
    const char *resources =
        name_table_get(&stream->client->allocation.resources, stream->target.address);
    if (resources)
        text_split(resources, " ", &words);
    text_split("/bin/sh -c", " ", &words);
    string_list_addf(&words, "%s%s", step_script, stream->command);
    int result = child_pipes_start(&srun->pipes, &words, &withheld, error);
    string_list_release(&withheld);
    string_list_release(&words);
    return result;
}

static void notice_backlog(void *context)
{
    struct srun *srun = context;
    child_pipes_notice_backlog(&srun->pipes);
}

static void time_out(void *context)
{
    give_up(context, "Slurm started no step there within [ssh] timeout");
}

static void destroy(void *context)
{
    struct srun *srun = context;
    child_pipes_release(&srun->pipes, srun->stream->is_open ? leaving_seconds : 0);
    buffer_release(&srun->complaints);
    free(srun);
}

void srun_start(struct ssh_stream *stream)
{
    static const struct backend backend = {advance, notice_backlog, time_out, destroy};
    struct ssh_client *client = stream->client;
    if (!allocation_await(client, &stream->waiter) ||
        !semaphore_acquire(&client->handshakes, &stream->handshake))
        return;
    struct srun *srun = xcalloc(1, sizeof(*srun));
    srun->stream = stream;
    srun->pipes = (struct child_pipes){
        .stream = stream, .ready = advance, .take = take_output, .context = srun};
    stream->backend = &backend;
    stream->backend_state = srun;
    stream_await(stream, "a step");
    struct error error;
    if (start_step(srun, &error) == 0)
        watch_set(srun->pipes.ends[OUTPUT], true, false);
    else
        stream_end(
            stream, SSH_UNREACHABLE,
            "run this where Slurm's commands work, and with three open files allowed for each host",
            "%s", error.text);
}
