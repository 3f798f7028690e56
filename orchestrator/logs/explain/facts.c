/* The lines that tell where a rank stands, how large the job is, and that it works or has ended. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "evidence.h"

enum {
    LABEL_SIZE = 160,
    MAX_CITED = 1024,
    MAX_LISTED = 4096,
};

struct fact {
    struct log_source *source;
    const struct speech *speech;
    const struct phrase_match *match;
    uint64_t number;
    double time;
};

/* -1 if there is none, as PyTorch also writes it unsigned. */
static int64_t number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    at = at ? at + strlen(label) : "";
    size_t digits = strspn(at, "0123456789");
    return digits && digits < 18 ? strtoll(at, NULL, 10) : -1;
}

static void note(const struct fact *fact, int rank, enum sign sign)
{
    struct job_model *job = fact->source->log->job;
    if (rank < 0 || rank_signs(job, rank) & BIT(sign))
        return;
    const char *text = clause_start(fact->speech->message, fact->match->start);
    bool is_one_of_many = sign == SIGN_WAITING && job->member_count > MAX_CITED;
    const char *advice = strstr(text, ".This is most likely");
    AUTO_FREE char *words =
        xstrndup(text, advice ? (size_t)(advice - text) : strnlen(text, MAX_PARAGRAPH));
    AUTO_FREE char *evidence = is_one_of_many ? NULL : cite_line(fact->source, fact->number, words);
    job_model_note(job, (struct who){.rank = rank}, sign, fact->time, evidence);
}

/* With TORCH_CPP_LOG_LEVEL=INFO, ranks at work tell their counts too. */
static bool tells_of_trouble(const char *text)
{
    static const char *const words[] = {"watchdog",   "dump signal", "exception",
                                        "timeout at", "timed out",   "global timeout"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* Only a rank's first word counts: it says more as it gives up, when nothing is as it was. */
static bool reach(const struct fact *fact, const struct position *position)
{
    struct job_log *log = fact->source->log;
    int rank = fact->speech->rank;
    const struct member *member = member_of_rank(log->job, rank);
    if (!tells_of_trouble(fact->speech->message))
        return false;
    for (size_t i = 0; member && i < member->standing_count; i++)
        if (strcmp(log->job->groups[member->standings[i].group].name, position->group) == 0)
            return false;
    note(fact, rank, position->enqueued > position->completed ? SIGN_WAITING : SIGN_HEARD);
    job_model_reach(log->job, rank, position);
    return true;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

/*
 * "[Rank 1] ... WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=64, ". It lacks the group, but those
 * of one group have their ranks in it at one distance from their ranks in the job.
 */
static void read_work(const struct fact *fact)
{
    static const char *const of_pairs[] = {"SEND", "RECV", "COALESCED", NULL};
    static const char *const even[] = {
        "ALLREDUCE", "BROADCAST", "REDUCE", "_ALLGATHER_BASE", "ALLGATHER", "_REDUCE_SCATTER_BASE",
        NULL};
    const char *text = fact->speech->message;
    const char *type = fact->match->words[CAPTURE_VALUE];
    int64_t sequence = number_after(text, "SeqNum=");
    int64_t local_rank = number_after(text, "Rank ");
    int64_t size = number_after(text, "NumelIn=");
    struct job_log *log = fact->source->log;
    if (sequence < 0 || is_among(type, of_pairs))
        return;
    char group[LABEL_SIZE];
    snprintf(group, sizeof(group), "#%" PRId64,
             local_rank < 0 ? 0 : fact->speech->rank - local_rank);
    AUTO_FREE char *operation = size >= 0 && is_among(type, even)
                                    ? xformat("%s of %" PRId64 " elements", type, size)
                                    : xstrdup(type);
    log->last_awaited = sequence > log->last_awaited ? sequence : log->last_awaited;
    if (reach(fact, &(struct position){group, sequence, sequence - 1}))
        job_model_call(log->job, fact->speech->rank,
                       &(struct call){group, sequence, operation, false});
}

/* "[PG ID 0 PG GUID 0(default_pg) Rank 1] ... last enqueued work: 7, last completed work: 6" */
static void read_counts(const struct fact *fact)
{
    const char *text = fact->speech->message;
    const char *id = strstr(text, "GUID ");
    id = id                     ? id + strlen("GUID ")
         : strstr(text, "[PG ") ? strstr(text, "[PG ") + strlen("[PG ")
                                : "0";
    char group[LABEL_SIZE];
    snprintf(group, sizeof(group), "process group %.*s", (int)(strcspn(id, " (]") % 64), id);
    int64_t enqueued = number_after(fact->match->start, "work: ");
    int64_t completed = number_after(strstr(fact->match->start, "completed"), "work: ");
    reach(fact,
          &(struct position){group, enqueued < 0 ? 0 : enqueued, completed < 0 ? 0 : completed});
}

/* "[1, 3] finished collective #7, but didn't join", "Ranks 1, 3 failed to pass monitoredBarrier" */
static void read_absentees(const struct fact *fact)
{
    const char *text = fact->speech->message;
    const char *at = fact->match->start;
    while (at > text && (isdigit((unsigned char)at[-1]) || at[-1] == ',' || at[-1] == ' '))
        at--;
    for (size_t i = 0; i < MAX_LISTED && (at += strspn(at, ", ")) < fact->match->start; i++) {
        char *end;
        long rank = strtol(at, &end, 10);
        note(fact, rank < MAX_RANKS ? (int)rank : NOBODY, SIGN_BEHIND);
        at = end;
    }
}

/* With TORCH_DISTRIBUTED_DEBUG=DETAIL, each rank tells its own call and another's. */
static void read_fingerprint(const struct fact *fact)
{
    int64_t rank = number_after(fact->match->start, "Rank ");
    int64_t sequence = number_after(fact->match->start, "SequenceNumber=");
    const char *type = fact->match->words[CAPTURE_VALUE];
    const char *shape = line_starts_with(fact->match->end, ", TensorShape=")
                            ? fact->match->end + strlen(", TensorShape=")
                            : "";
    AUTO_FREE char *operation =
        xformat("%s%s%.*s", type, *shape ? " of " : "", (int)(strcspn(shape, "]") + 1) % 64, shape);
    if (rank < 0 || rank >= MAX_RANKS)
        return;
    note(fact, (int)rank, SIGN_WAITING);
    job_model_call(fact->source->log->job, (int)rank,
                   &(struct call){"#checked", sequence < 0 ? 0 : sequence, operation, false});
}

static void read_frame(const struct fact *fact)
{
    traceback_read_frame(fact->source, fact->speech, fact->number,
                         fact->match->words[CAPTURE_VALUE]);
}

static void read_traceback_start(const struct fact *fact)
{
    traceback_start(fact->source, fact->speech, fact->number);
}

/* Python prints a traceback for an error in a destructor or a logger, and goes on. */
static void read_ignored(const struct fact *fact)
{
    traceback_ignore_next(fact->source);
}

/* Gloo's calls block, so the traceback of its error shows where the rank waited. */
static void read_gloo_error(const struct fact *fact)
{
    struct log_source *source = fact->source;
    AUTO_FREE char *frame = TAKE(source->traceback.function);
    if (frame && source->traceback.rank == fact->speech->rank)
        job_model_call(source->log->job, fact->speech->rank,
                       &(struct call){GROUP_OF_STACKS, 0, frame, false});
}

static void read_exit(const struct fact *fact)
{
    note(fact, fact->speech->rank, SIGN_EXITED);
    fact->source->signs |= fact->speech->rank < 0 ? BIT(SIGN_EXITED) : 0;
}

/* torchrun waits there once all its workers have ended well. */
static void read_exit_barrier(const struct fact *fact)
{
    fact->source->signs |= BIT(SIGN_EXITED);
    traceback_ignore_next(fact->source);
}

static void read_size(const struct fact *fact)
{
    uint64_t size;
    if (text_to_number(fact->match->words[CAPTURE_VALUE], MAX_RANKS - 1, &size))
        job_model_set_size(fact->source->log->job, size + (*fact->match->start == '['));
}

/* DeepSpeed's "{'node1': [0, 1], 'node2': [2, 3]}" */
static void read_rank_map(const struct fact *fact)
{
    struct job_model *job = fact->source->log->job;
    struct phrase_match host = {.end = fact->match->end};
    while (phrase_find("'{host}': [", host.end, &host) &&
           strcmp(host.words[CAPTURE_HOST], "localhost") != 0) {
        int index = name_add_spoken(job, host.words[CAPTURE_HOST]);
        for (char *end; isdigit((unsigned char)*host.end); host.end = end + strspn(end, ", "))
            rank_place(job, strtol(host.end, &end, 10), index, 1);
    }
}

static void read_ray_task(const struct fact *fact)
{
    fact->source->raising_host =
        name_add_spoken(fact->source->log->job, fact->match->words[CAPTURE_HOST]);
}

/* Ray folds equal lines of its workers into one. */
static void read_folding(const struct fact *fact)
{
    job_model_allow_silence(fact->source->log->job);
}

static void read_ras(const struct fact *fact)
{
    fact->source->is_in_ras_reply = fact->source->log->knows_a_line = true;
}

static void read_work_done(const struct fact *fact)
{
    health_advance(fact->source, ADVANCE);
}

/* A server that stands still goes on with its reports. */
static void read_throughput(const struct fact *fact)
{
    health_advance(fact->source, strtod(fact->match->words[CAPTURE_VALUE], NULL) > 0 ? ADVANCE : 0);
}

static void read_server_start(const struct fact *fact)
{
    health_advance(fact->source, WORK);
}

static void read_good_end(const struct fact *fact)
{
    fact->source->log->has_ended_well = true;
    health_show(&fact->source->health);
    pending_clear(fact->source);
}

/* Scripts say so also after a crash. */
static void read_claimed_end(const struct fact *fact)
{
    if (fact->source->health.is_shown && !fact->source->health.doubt)
        fact->source->log->has_ended_well = true;
}

static const struct {
    const char *phrase;
    void (*read)(const struct fact *fact);
} readers[] = {
    {"WorkNCCL(*OpType={value}", read_work},
    {"ast enqueued *work: *ast completed ", read_counts},
    {"] finished collective #*didn't join", read_absentees},
    {" failed to pass monitoredBarrier", read_absentees},
    {"Rank {rank} is running *CollectiveFingerPrint(*OpType={value}", read_fingerprint},
    {".py\", line {id}, in {value}", read_frame},
    {".py\", line {id}, in <{value}>", read_frame},
    {"File *.py:{id}, in {value}", read_frame}, /* IPython's */
    {"│ /*.py:{id} in {value}", read_frame},    /* Rich's */
    {"Exception ignored ", read_ignored},
    {"--- Logging error ---", read_ignored},
    {TRACEBACK_START, read_traceback_start},
    {"gloo/transport/", read_gloo_error},
    {"destroy_process_group() was not called", read_exit},
    {"process group has NOT been destroyed", read_exit},
    {"Error waiting on exit barrier", read_exit_barrier},
    {"global_rank_mapping=", read_rank_map},
    {"world_size={value}", read_size},
    {"WORLD_SIZE={value}", read_size},
    {"[Gloo] Rank *is connected to {value} peer", read_size},
    {"ray::*(pid=*, ip={host}", read_ray_task},
    {"\tip: {host}", read_ray_task},
    {"   ip: {host}", read_ray_task}, /* four blanks would be tried all along a table's row */
    {"x across cluster]", read_folding},
    {"Job summary", read_ras},
    {"\"communicators\":", read_ras},
    {") MISMATCH", read_ras},
    {") INCOMPLETE", read_ras},
    {" launched up to operation ", read_ras},
    {" managing GPU", read_ras},

    {"run_stop*success", read_good_end},
    {"[after training is done]", read_good_end},
    {"'train_runtime': ", read_good_end},
    {"`Trainer.fit` stopped: `max_", read_good_end},
    {"] Process {id} exits successfully", read_good_end},
    {"worker group successfully finished", read_good_end},
    {"fairseq_cli.train*done training in ", read_good_end},
    {"raining complete", read_claimed_end},
    {"raining finished", read_claimed_end},
    {"inished training", read_claimed_end},
    {"inished Training", read_claimed_end},
    {"Application startup complete", read_server_start},
    {"The server is fired up", read_server_start},
    {"Avg generation throughput: {value}", read_throughput},
    {"gen throughput (token/s): {value}", read_throughput},
    {"\"POST /*\" 200", read_work_done},
    {":::MLL*block_stop", read_work_done},
    {":::MLL*epoch_stop", read_work_done},
    {":::MLL*eval_accuracy", read_work_done},
};

void facts_add_phrases(struct phrases *phrases, size_t first_tag)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        phrases_add(phrases, readers[i].phrase, first_tag + i);
}

void facts_read(struct log_source *source, const struct log_line *line, const struct speech *speech,
                double time)
{
    struct phrase_match match;
    if (phrases_find(source->log->fact_phrases, speech->message, &match))
        readers[match.tag].read(&(struct fact){source, speech, &match, line->number, time});
}
