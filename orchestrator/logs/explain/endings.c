/* What the launchers say of a process that ended, in one form: who, where, how and by whom. */
#include <signal.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

/* What a form's {value} is. */
enum code {
    CODE_NONE,
    CODE_STATUS, /* Python's, where -9 is a signal, or the shell's, where 137 and 247 are */
    CODE_SIGNAL, /* by number or by name */
};

enum role {
    ROLE_ANY,
    ROLE_FIRST,      /* the launcher vouches that it failed first */
    ROLE_LEFT,       /* in the middle of the job */
    ROLE_CLEARED_UP, /* the launcher sent the signal */
    ROLE_LAUNCHER,   /* the launcher got it */
};

static const char torchrun[] = "torchrun";
static const char mpirun[] = "mpirun";
static const char srun[] = "srun";
static const char deepspeed[] = "DeepSpeed";
static const char python[] = "Python";
static const char ray[] = "Ray";
static const char vllm[] = "vLLM";

/* The first that fits. */
static const struct form {
    const char *launcher;
    const char *phrase;
    enum code code;
    enum role role;
    int signal; /* without a code */
    enum sender sender;
} forms[] = {
#define FORM(launcher, code, role, phrase)                                                         \
    {                                                                                              \
        launcher, phrase, code, role, 0, SENDER_UNKNOWN                                            \
    }
    FORM(torchrun, CODE_STATUS, ROLE_FIRST, "Root Cause*exitcode : {value} (pid: {id})"),
    FORM(torchrun, CODE_STATUS, ROLE_ANY, "failed (exitcode: {value})*(pid: {id})"),
    FORM(torchrun, CODE_STATUS, ROLE_ANY, "failed (exitcode: {value})"),
    FORM(torchrun, CODE_SIGNAL, ROLE_LAUNCHER, "Received {value} death signal"),
    FORM(torchrun, CODE_SIGNAL, ROLE_LAUNCHER, "Process {id} got signal: {value}"),
    FORM(torchrun, CODE_SIGNAL, ROLE_CLEARED_UP, "Sending process {id} closing signal {value}"),
    FORM(torchrun, CODE_SIGNAL, ROLE_ANY, "Signal {value} (SIG*) received by PID {id}"),
    FORM(mpirun, CODE_SIGNAL, ROLE_FIRST, "with PID {id} on node *exited on signal {value}"),
    FORM(mpirun, CODE_STATUS, ROLE_FIRST, "Process name: *Exit code: {value}"),
    FORM(mpirun, CODE_NONE, ROLE_LEFT, "has exited due to process rank*exiting improperly"),
    FORM(mpirun, CODE_NONE, ROLE_ANY, "has exited due to process rank"),
    FORM(mpirun, CODE_SIGNAL, ROLE_LAUNCHER, "Forwarding signal {value} to job"),
    FORM(mpirun, CODE_SIGNAL, ROLE_ANY, "KILLED BY SIGNAL: {value}"),
    FORM(mpirun, CODE_SIGNAL, ROLE_ANY, "EXIT STRING: *(signal {value})"),
    FORM(mpirun, CODE_STATUS, ROLE_FIRST, "RUNNING AT *EXIT CODE: {value}"),
    FORM(mpirun, CODE_SIGNAL, ROLE_ANY, "rank {rank} died from signal {value}"),
    FORM(mpirun, CODE_STATUS, ROLE_ANY, "rank {rank} exited with code {value}"),
    FORM(srun, CODE_STATUS, ROLE_ANY, "srun: error: *: task*: Exited with exit code {value}"),
    {srun, "srun: error: *: task*: Out Of Memory", CODE_NONE, ROLE_FIRST, SIGKILL, SENDER_KERNEL},
    FORM(srun, CODE_SIGNAL, ROLE_ANY, "srun: error: *: task*: {value}"),
    {srun, "CANCELLED AT ", CODE_NONE, ROLE_LAUNCHER, SIGTERM, SENDER_SCHEDULER},
    FORM("pyxis", CODE_STATUS, ROLE_FIRST, "container start failed with error code: {value}"),
    FORM(deepspeed, CODE_STATUS, ROLE_FIRST, "exits with return code = {value}"),
    FORM(deepspeed, CODE_STATUS, ROLE_FIRST, "ssh exited with exit code {value}"),
    FORM(deepspeed, CODE_SIGNAL, ROLE_LAUNCHER, "Main process received {value}"),
    FORM(python, CODE_SIGNAL, ROLE_FIRST, "terminated with signal {value}"),
    FORM(python, CODE_STATUS, ROLE_FIRST, "terminated with exit code {value}"),
    FORM(python, CODE_STATUS, ROLE_FIRST,
         "Child process with PID {id} terminated with code {value}"),
    FORM(python, CODE_SIGNAL, ROLE_FIRST, "died with <Signals.{value}"),
    FORM(python, CODE_STATUS, ROLE_ANY, "unexpectedly failed with exitcode={value}"),
    {ray, "Memory on the node (IP: *pid={id}", CODE_NONE, ROLE_FIRST, SIGKILL, SENDER_LAUNCHER},
    FORM(ray, CODE_NONE, ROLE_FIRST, "Worker IP address: {host} *Worker PID: {id}"),
    FORM(ray, CODE_NONE, ROLE_FIRST, "A worker died or was killed"),
    FORM(ray, CODE_NONE, ROLE_FIRST, "Worker unexpectedly exits with"),
    FORM(vllm, CODE_STATUS, ROLE_ANY, "Worker-{rank} died unexpectedly (exit code: {value})"),
    FORM(vllm, CODE_NONE, ROLE_FIRST, "Worker-{rank} died unexpectedly"),
    FORM(vllm, CODE_NONE, ROLE_FIRST, "proc {value} died"),
    FORM(vllm, CODE_STATUS, ROLE_ANY, "pid {id} died, exit code: {value}"),
    FORM("TGI", CODE_SIGNAL, ROLE_FIRST, "signaled to shutdown with signal {value}"),
#undef FORM
};

/* "9", "SIGKILL", "Signals.SIGKILL", or the first word of "Segmentation fault"; 0 if unknown. */
static int read_signal(const char *word)
{
    static const struct {
        int signal;
        const char *name;
        const char *description;
    } signals[] = {
        {SIGHUP, "SIGHUP", "Hangup"},       {SIGINT, "SIGINT", "Interrupt"},
        {SIGQUIT, "SIGQUIT", "Quit"},       {SIGILL, "SIGILL", "Illegal"},
        {SIGABRT, "SIGABRT", "Aborted"},    {SIGBUS, "SIGBUS", "Bus"},
        {SIGFPE, "SIGFPE", "Floating"},     {SIGKILL, "SIGKILL", "Killed"},
        {SIGUSR1, "SIGUSR1", "User"},       {SIGSEGV, "SIGSEGV", "Segmentation"},
        {SIGTERM, "SIGTERM", "Terminated"},
    };
    uint64_t number;
    if (text_to_number(word, NSIG - 1, &number))
        return (int)number;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (text_ends_with(word, signals[i].name) || strcmp(word, signals[i].description) == 0)
            return signals[i].signal;
    return 0;
}

static void read_status(const char *word, struct ending *ending)
{
    uint64_t number;
    if (!text_to_number(word + (*word == '-'), 255, &number))
        return;
    int status = (int)number;
    ending->signal = *word == '-'                                        ? status
                     : status > 128 && status <= 128 + SIGTERM           ? status - 128
                     : status >= 256 - SIGTERM && status <= 256 - SIGILL ? 256 - status
                                                                         : 0;
    ending->status = status ? status : -1;
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGILL || signal == SIGFPE || signal == SIGBUS;
}

static bool is_request(int signal)
{
    return signal == SIGTERM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT;
}

static enum sender sender_of(const struct form *form, const struct ending *ending)
{
    if (form->sender != SENDER_UNKNOWN)
        return form->sender;
    if (form->role == ROLE_LAUNCHER || (form->role == ROLE_FIRST && is_request(ending->signal)))
        return SENDER_OUTSIDE;
    if (form->role == ROLE_CLEARED_UP || is_request(ending->signal))
        return SENDER_LAUNCHER;
    return ending->status > 0 || is_crash(ending->signal) || ending->signal == SIGABRT
               ? SENDER_ITSELF
               : SENDER_UNKNOWN;
}

static enum topic topic_of(const struct form *form, const struct ending *ending)
{
    int signal = ending->signal;
    bool is_first = form->role == ROLE_FIRST;
    if (ending->is_of_launcher)
        return signal == SIGHUP   ? TOPIC_HANGUP
               : signal == SIGINT ? TOPIC_INTERRUPT
                                  : TOPIC_TERMINATION;
    if (ending->sender == SENDER_LAUNCHER)
        return form->role == ROLE_CLEARED_UP ? TOPIC_CLEARED_UP : TOPIC_TERMINATED;
    if (form->role == ROLE_LEFT)
        return TOPIC_LEFT;
    if (signal == SIGKILL)
        return is_first ? TOPIC_KILLED : TOPIC_KILLED_LATE;
    if (signal == SIGBUS)
        return TOPIC_BUS_ERROR;
    if (is_crash(signal))
        return is_first || ending->who.host ? TOPIC_CRASHED : TOPIC_CRASHED_SOMEWHERE;
    if (signal == SIGABRT)
        return TOPIC_ABORTED;
    if (is_request(signal))
        return TOPIC_TOLD_TO_END;
    return is_first && form->code == CODE_NONE ? TOPIC_VANISHED : TOPIC_NONE;
}

/* torchrun's "rank : 11 (local_rank: 3)" places ranks 8 to 11, and it wrote the file there. */
static void place_summary(struct log_source *source, const struct witness *witness,
                          const char *text)
{
    struct phrase_match match = {0};
    uint64_t local;
    if (witness->rank < 0 || !phrase_find("(local_rank: {value})", text, &match) ||
        !text_to_number(match.words[CAPTURE_VALUE], UINT8_MAX, &local))
        return;
    for (long rank = witness->rank - (long)local; rank < witness->rank; rank++)
        rank_place(source->log->job, rank, witness->host, 1);
    source_add_speaker(source, witness->host);
}

void ending_read(struct log_source *source, struct statement *statement, const char *text)
{
    struct job_model *job = source->log->job;
    struct witness *witness = &statement->witness;
    struct phrase_match match = {0};
    const struct form *form = forms;
    while (form < forms + COUNT_OF(forms) && !phrase_find(form->phrase, text, &match))
        form++;
    if (form == forms + COUNT_OF(forms) || statement->proof != PROOF_FAILURE)
        return;
    uint64_t number;
    if (*match.words[CAPTURE_HOST])
        witness->host = name_add_spoken(job, match.words[CAPTURE_HOST]);
    if (text_to_number(match.words[CAPTURE_RANK], MAX_RANKS - 1, &number))
        witness->rank = (int)number;
    place_summary(source, witness, text);
    struct ending ending = {
        form->launcher,
        {witness->rank, name_text(job, witness->host),
         text_to_number(match.words[CAPTURE_ID], UINT32_MAX, &number) ? (uint32_t)number : 0},
        form->role == ROLE_LAUNCHER,
        .status = -1,
        .signal =
            form->code == CODE_SIGNAL ? read_signal(match.words[CAPTURE_VALUE]) : form->signal,
        .time = statement->moment.time};
    if (form->code == CODE_STATUS)
        read_status(match.words[CAPTURE_VALUE], &ending);
    if (ending.signal)
        ending.status = 0;
    /* Its tag is that of a task, which is no rank. */
    if (form->role >= ROLE_CLEARED_UP || text_starts_with(form->phrase, "failed ("))
        ending.who.rank = NOBODY;
    ending.sender = sender_of(form, &ending);
    job_model_end(job, &ending);
    enum topic topic = topic_of(form, &ending);
    if (topic != TOPIC_NONE && statement->sighting->rule->tells_ending)
        statement->sighting = sighting_of_topic(source->log, topic);
}
