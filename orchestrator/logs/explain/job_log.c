/* Reads lines, and keeps the first of each rule with everyone who said the like. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "evidence.h"

struct job_log *job_log_create(bool is_own)
{
    struct job_log *log = xcalloc(1, sizeof(*log));
    *log = (struct job_log){.is_own = is_own,
                            .line_phrases = phrases_create(),
                            .info_phrases = phrases_create(),
                            .paragraph_phrases = phrases_create(),
                            .setup_phrases = setup_phrases_create(),
                            .fact_phrases = phrases_create(),
                            .subject_phrases = phrases_create(),
                            .ras = ras_reader_create(RAS_IN_ORDER),
                            .job = job_model_create(),
                            .known_witnesses = json_object()};
    const struct rule *rule;
    for (size_t i = 0; (rule = log_rule(i)); i++) {
        APPEND(log->sightings, log->sighting_count)->rule = rule;
        if (rule->names_signals && !log->first_signal_rule)
            log->first_signal_rule = i;
        for (const char *const *phrase = rule->phrases; *phrase && !rule->names_signals; phrase++) {
            if (!rule->is_info)
                phrases_add(log->line_phrases, *phrase, i);
            /* NCCL demotes to INFO the errors that it recovers from. */
            if (rule->is_info || (rule->weight == WEIGHT_RETRY && !rule->waits) ||
                (rule->weight >= WEIGHT_OMEN && rule->weight <= WEIGHT_ADVICE &&
                 !text_starts_with(*phrase, "NCCL ")))
                phrases_add(log->info_phrases, *phrase, i);
            if (rule->is_paragraph)
                phrases_add(log->paragraph_phrases, *phrase, i);
        }
    }
    subjects_add(log);
    facts_add_phrases(log->line_phrases, log->sighting_count);
    facts_add_phrases(log->fact_phrases, 0);
    log->survived = xcalloc(log->sighting_count, sizeof(*log->survived));
    for (size_t i = 0; i < log->sighting_count; i++)
        log->survived[i] = (struct sighting){log->sightings[i].rule, .is_survived = true};
    return log;
}

static void release_sighting(struct sighting *sighting)
{
    free(sighting->evidence);
    free(sighting->place);
    free(sighting->witnesses);
}

static void release_setup(struct host_setup *setup)
{
    for (size_t i = 0; i < TRAIT_COUNT; i++)
        string_list_release(&setup->traits[i]);
    free(setup->address);
}

void job_log_destroy(struct job_log *log)
{
    if (!log)
        return;
    for (struct log_source *source; (source = log->sources); free(source)) {
        log->sources = source->next;
        free(source->name);
        free(source->heaviest_line);
        free(source->health.doubt);
        free(source->ranks);
        free(source->traceback.function);
        buffer_release(&source->paragraph);
        buffer_release(&source->channel_head);
        buffer_release(&source->channel_path);
        buffer_release(&source->last_words);
        pending_release(&source->pending);
    }
    for (size_t i = 0; i < log->setup_count; i++)
        release_setup(&log->setups[i]);
    for (size_t i = 0; i < log->sighting_count; i++) {
        release_sighting(&log->sightings[i]);
        release_sighting(&log->survived[i]);
    }
    phrases_destroy(log->line_phrases);
    phrases_destroy(log->info_phrases);
    phrases_destroy(log->paragraph_phrases);
    phrases_destroy(log->setup_phrases);
    phrases_destroy(log->fact_phrases);
    phrases_destroy(log->subject_phrases);
    ras_reader_destroy(log->ras);
    job_model_destroy(log->job);
    json_decref(log->known_witnesses);
    string_list_release(&log->unplaced_versions);
    free(log->setups);
    free(log->task_hosts);
    free(log->sightings);
    free(log->survived);
    free(log->subject_rules);
    free(log);
}

struct log_source *job_log_add_source(struct job_log *log, const char *name, const char *host,
                                      int rank)
{
    struct log_source *source = xcalloc(1, sizeof(*source));
    *source = (struct log_source){.log = log,
                                  .next = log->sources,
                                  .name = xstrdup_optional(name),
                                  .host = host ? name_add(log->job, host) : NOBODY,
                                  .rank = rank,
                                  .file_host = NOBODY,
                                  .prompt_host = NOBODY,
                                  .raising_host = NOBODY,
                                  .last_speaker = NOBODY,
                                  .heaviest = WEIGHT_NONE};
    log->sources = source;
    health_reset_counters(&source->health);
    if (source->host != NOBODY)
        log->job->names[source->host].has_spoken = true;
    rank_place(log->job, rank, source->host, SURELY - 1);
    return source;
}

static void keep_last_words(struct log_source *source, const char *text)
{
    if (!text[strspn(text, "#-* \t")])
        return;
    buffer_truncate(&source->last_words, 0);
    buffer_append(&source->last_words, text, strnlen(text, MAX_PARAGRAPH));
}

/* A line that names a rank or a host is about that one, whoever wrote it. */
static void take_words(struct job_log *log, const struct phrase_match *match,
                       struct witness *witness)
{
    const char *number = match->words[CAPTURE_RANK];
    bool is_in_set = *number == '{';
    long rank =
        isdigit((unsigned char)number[is_in_set]) ? strtol(number + is_in_set, NULL, 10) : NOBODY;
    if (rank >= MAX_RANKS)
        rank = NOBODY;
    if (rank != NOBODY || *match->words[CAPTURE_HOST]) {
        /* NCCL's diagnostics of a pair of GPUs come from their host, if nothing says otherwise. */
        bool keeps_host = strstr(match->start ? match->start : "", "srcRank=") &&
                          rank_host(log->job, (int)rank) == NOBODY;
        witness->rank = (int)rank;
        witness->pid = 0;
        if (!keeps_host)
            witness->host = name_add_spoken(log->job, match->words[CAPTURE_HOST]);
        rank_place(log->job, rank, witness->host, 1);
    }
    const char *peer = match->words[CAPTURE_PEER];
    const char *port = strchr(peer, ':') == strrchr(peer, ':') ? strchr(peer, ':') : NULL;
    AUTO_FREE char *name = xstrndup(peer, port ? (size_t)(port - peer) : strlen(peer));
    if (*name)
        witness->peer = name_add_peer(log->job, name);
}

/* ssh names the host before its message, where no phrase can start. */
static void take_login(struct job_log *log, const char *text, struct witness *witness)
{
    struct phrase_match match = {0};
    if (phrase_find("@{peer}: Permission denied", text, &match))
        take_words(log, &match, witness);
}

static void end_paragraph(struct log_source *source)
{
    /* Of two that give the same word, the later wins. */
    static const char *const details[] = {
        "Local host: {host}",
        "on node {host}",
        "Remote daemon:*on node {host}",
        "Node: {host}",
        "Host: {host}",
        "Hostname: {host}",
        "Nodename: {host}",
        "RUNNING AT {host}",
        "RANK {rank} PID",
        "Remote host: {peer}",
        "Peer host: {peer}",
        "Peer hostname: {peer}",
        "Message: connect() to {peer} failed",
        "process rank {rank}",
        "Process name: [[*],{rank}]",
        "host : {host} *rank : {rank}",
    };
    struct statement *statement = &source->unfinished;
    if (!statement->sighting)
        return;
    AUTO_FREE char *text = untrusted_to_line(buffer_text(&source->paragraph), MAX_PARAGRAPH);
    struct phrase_match match = {0};
    if (phrases_find(source->log->paragraph_phrases, text, &match))
        statement->sighting = &source->log->sightings[match.tag];
    for (size_t i = 0; i < COUNT_OF(details); i++)
        phrase_find(details[i], text, &match);
    take_words(source->log, &match, &statement->witness);
    char *rest = strstr(text, " error_file:");
    if (rest)
        *rest = '\0';
    if (statement->moment.time <= 0)
        statement->moment.time = line_time(text);
    pending_stamp(&source->pending, statement->moment.time);
    ending_read(source, statement, text);
    if (!pending_add(source, statement, text))
        statement_record(source, statement, text);
    statement->sighting = NULL;
    buffer_release(&source->paragraph);
}

static void continue_paragraph(struct log_source *source, const char *text)
{
    text += strspn(text, " \t");
    if (text_starts_with(text, "-----") || text_starts_with(text, "=====") ||
        !buffer_append_capped(&source->paragraph, text, strlen(text), MAX_PARAGRAPH))
        end_paragraph(source);
    else
        buffer_append_char(&source->paragraph, ' ');
}

/* NCCL lists a rank's channels in a run of lines that differ only in numbers. One tells all. */
static bool continues_channels(const struct log_source *source, const char *line)
{
    const struct buffer *head = &source->channel_head;
    if (!head->size || strncmp(line, head->data, head->size) != 0)
        return false;
    const char *path = channel_path(line + head->size);
    return path && strcmp(path, source->channel_path.data) == 0;
}

static void keep_channel(struct log_source *source, const char *line, const struct speech *speech)
{
    buffer_append(&source->channel_head, line,
                  (size_t)(speech->message - line) + strlen(CHANNEL_START));
    buffer_truncate(&source->channel_path, 0);
    buffer_append_text(&source->channel_path, speech->origin);
}

/* What this source says from now on may only follow from it. */
static void note_failure(struct log_source *source, const struct statement *statement)
{
    const struct rule *rule = statement->sighting->rule;
    source->has_failed |= statement->proof != PROOF_NONE && rule->weight >= WEIGHT_NETWORK &&
                          rule->weight <= WEIGHT_VAGUE && rule->weight != WEIGHT_WARNING &&
                          !rule->is_info;
    if (statement->proof == PROOF_FAILURE && BIT(rule->sign) & SIGNS_OF_WAITING &&
        statement->witness.rank >= 0 && !rule->is_ambiguous)
        job_model_note(source->log->job, (struct who){.rank = statement->witness.rank}, rule->sign,
                       0, NULL);
}

/* Of a program's own warnings, only one of a lost peer or a timeout needs progress after it. */
static void note_doubt(struct log_source *source, const struct speech *speech,
                       const struct statement *statement, const char *text)
{
    const struct rule *rule = statement->sighting->rule;
    if (rule->weight == WEIGHT_ADVICE || rule->is_routine ||
        (rule->is_last_word && statement->is_slight))
        return;
    bool is_plain = speech->level == NCCL_NONE;
    bool is_sure = statement->proof == PROOF_FAILURE;
    if (rule->waits || (is_plain && (is_sure || !line_is_warning(speech->message))))
        health_doubt(source, statement->number, text, statement->is_slight);
    else if (speech->level == NCCL_WARN || (is_plain && rule->sign && !rule->is_ambiguous))
        health_doubt(source, statement->number, text, true);
}

static void take_statement(struct log_source *source, const struct speech *speech,
                           const struct phrase_match *match, struct statement *statement)
{
    const struct rule *rule = statement->sighting->rule;
    source->log->knows_a_line = true;
    statement->witness = (struct witness){speech->host, speech->rank, NOBODY, speech->pid, source};
    bool is_of_ray = statement->is_exception ? !rule->only_wraps : rule->topic == TOPIC_VANISHED;
    if (is_of_ray && source->raising_host != NOBODY) {
        statement->witness.host = source->raising_host;
        source->raising_host = NOBODY;
    }
    /* A progress bar or another rank's output may stand before what matters. */
    const char *text = match->start - speech->message > MAX_LEAD
                           ? clause_start(speech->message, match->start)
                           : speech->message;
    note_doubt(source, speech, statement, text);
    if (rule->is_paragraph) {
        source->unfinished = *statement;
        continue_paragraph(source, text);
        return;
    }
    take_words(source->log, match, &statement->witness);
    if (rule->id == FINDING_SSH_AUTH)
        take_login(source->log, text, &statement->witness);
    if (speech->level == NCCL_NONE &&
        (rule->tells_ending || rule->cancels || rule->id == FINDING_HOST_MEMORY ||
         rule->id == FINDING_CONTAINER_FAILED))
        ending_read(source, statement, speech->message);
    if (rule->topic == TOPIC_LIBFABRIC &&
        (strstr(text, "EFA") || strstr(text, "Unresponsive receiver")))
        source->log->contexts |= CONTEXT_EFA;
    note_failure(source, statement);
    if (!pending_add(source, statement, text))
        statement_record(source, statement, text);
}

static void take_plain_line(struct log_source *source, const struct log_line *line,
                            const struct speech *speech, struct statement *statement)
{
    struct job_log *log = source->log;
    if (source->rank >= 0 && !log->is_own)
        keep_last_words(source, speech->message);
    if (statement->may_have_fact)
        facts_read(source, line, speech, statement->moment.time);
    if (source->is_in_ras_reply)
        source->is_in_ras_reply = ras_reader_take(log->ras, speech->message);
    if (!statement->sighting || statement->is_slight) {
        uint64_t work = source->health.work;
        health_read(source, line->number, speech->message);
        pending_read(source, speech->message);
        /* A line that shows progress is no error. */
        if (source->health.work != work)
            statement->sighting = NULL;
    }
}

void log_source_take(void *context, const struct log_line *line)
{
    struct log_source *source = context;
    struct job_log *log = source->log;
    log->line_count++;
    if (continues_channels(source, line->whole))
        return;
    source->channel_head.size = 0;
    struct speech speech = speech_read(source, line);
    struct statement statement = {.moment = {source, log->line_count, 0}, .number = line->number};
    struct phrase_match match;
    log->knows_a_line |= speech.level != NCCL_NONE;
    setup_read(source, &speech);
    statement_classify(source, line, &speech, &match, &statement);
    if (statement.sighting || statement.may_have_fact) {
        speech_place(source, &speech);
        statement.moment.time = line_time(line->whole);
        pending_stamp(&source->pending, statement.moment.time);
    }
    if (speech.level == NCCL_NONE)
        take_plain_line(source, line, &speech, &statement);
    else if (!statement.sighting && speech.level == NCCL_INFO && speech.origin != speech.message)
        keep_channel(source, line->whole, &speech);
    if (statement.sighting && statement.sighting == source->unfinished.sighting)
        statement.sighting = NULL;
    else if (statement.sighting && statement.sighting->rule->is_paragraph)
        end_paragraph(source);
    if (source->unfinished.sighting && speech.level == NCCL_NONE)
        continue_paragraph(source, speech.message);
    else if (!statement.sighting)
        pending_pass(&source->pending, speech.message);
    if (statement.sighting && statement.sighting->rule->weight != WEIGHT_NONE)
        take_statement(source, &speech, &match, &statement);
}

void log_source_take_table_line(struct log_source *source, const struct log_line *line)
{
    /* A prefix names a speaker, and any line may end or continue a message that is open. */
    if (line->text != line->whole || source->rank >= 0 || source->pending.count ||
        source->unfinished.sighting || source->is_in_ras_reply || traceback_is_open(source))
        log_source_take(source, line);
    else
        source->log->line_count++;
}

void log_source_end(struct log_source *source)
{
    end_paragraph(source);
    traceback_settle(source);
    pending_settle(source);
}

enum weight log_source_heaviest(const struct log_source *source, const char **text)
{
    *text = source->heaviest_line ? source->heaviest_line : "";
    return source->heaviest;
}

const char *log_source_stage(const struct log_source *source)
{
    return source->stage;
}
