/* Which rule a line belongs to, and how surely it shows a failure. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "evidence.h"

#define DIGITS "0123456789"

enum {
    NEARBY = 40, /* bytes after a phrase */
    BOX_WIDTH = 74,
};

/* "[PID] NAME [COMMAND]". Only zsh writes the name in lower case, and always behind a lead. */
static struct sighting *read_report(const struct job_log *log, const char *text, bool has_lead)
{
    while (*text == '+' || *text == '-' || isblank((unsigned char)*text))
        text++;
    size_t digits = isdigit((unsigned char)*text) ? strspn(text, DIGITS) : 0;
    bool has_pid = digits && text[digits] == ' ';
    text += has_pid ? digits + strspn(text + digits, " ") : 0;
    if (!isupper((unsigned char)*text) && !(has_lead && islower((unsigned char)*text)))
        return NULL;
    const char start[] = {(char)toupper((unsigned char)*text),
                          (char)tolower((unsigned char)text[1])};
    for (size_t i = log->first_signal_rule; log->sightings[i].rule->names_signals; i++) {
        for (const char *const *name = log->sightings[i].rule->phrases; *name; name++) {
            if (memcmp(start, *name, sizeof(start)) != 0 ||
                strncasecmp(text, *name, strlen(*name)) != 0)
                continue;
            const char *rest = text + strlen(*name);
            bool is_padded =
                line_starts_with(rest, "  ") || line_starts_with(rest, " (core dumped)");
            if (is_padded || (has_pid && *rest == ' ') ||
                (!rest[strspn(rest, " `")] && *text == **name))
                return &log->sightings[i];
        }
    }
    return NULL;
}

/* Where "job.sh: line 5: " ends, or NULL. The script's name may have been taken for a prefix. */
static const char *after_script_line(const char *text)
{
    const char *at = line_starts_with(text, "line ") ? text : line_find(text, ": line ");
    if (!at)
        return NULL;
    at += strlen(*at == ':' ? ": line " : "line ");
    at += strspn(at, DIGITS);
    return *at == ':' ? at + 1 : NULL;
}

/* A line such as "1234 Killed python train.py". The signals' names are common words elsewhere. */
static struct sighting *shell_report_find(const struct job_log *log, const struct log_line *line)
{
    const char *text = line->text;
    const char *zsh = line_find(line->whole, "zsh: ");
    const char *lead = zsh ? zsh + strlen("zsh: ") : after_script_line(text);
    struct sighting *found = lead ? read_report(log, lead, true) : read_report(log, text, false);
    /* A job's number, "[1]+", or a progress bar that did not end its line. */
    for (const char *at = line->whole; !found && (at = strchr(at, ']'));)
        found = read_report(log, ++at, true);
    return found;
}

static enum proof proof_of_warning(const struct log_source *source, const struct rule *rule)
{
    if (rule->weight == WEIGHT_OMEN)
        return PROOF_NONE;
    /* One communicator's orderly end does not vouch for what comes after it. */
    return source->teardown_line && rule->weight <= WEIGHT_NETWORK && rule->blame != BLAME_PEER
               ? PROOF_FAILURE
               : PROOF_UNLESS_ENDED_WELL;
}

/*
 * Without NCCL_DEBUG, NCCL's warning shows only where PyTorch repeats it under "Last error:".
 * Returns that warning, behind as long a lead as a logger put before the label; or NULL.
 */
static const char *find_last_error(struct log_source *source, const struct speech *speech,
                                   uint64_t order)
{
    const char *text = speech->message;
    const char *label = line_find(text, "Last error:");
    if (label) {
        source->last_error_line = order + 1;
        source->last_error_rank = speech->rank;
        source->last_error_lead = (size_t)(label - text);
    }
    if (source->last_error_line != order || source->last_error_rank != speech->rank)
        return NULL;
    text += strnlen(text, source->last_error_lead);
    return *text && !line_starts_with(text, "Exception raised from") && !strstr(text, "Traceback (")
               ? text
               : NULL;
}

/* The rule that this would have had from NCCL's logger, of those that take any warning. */
static struct sighting *sighting_of_warning(struct job_log *log, const char *text)
{
    AUTO_FREE char *line = xformat("NCCL WARN %.*s", MAX_PARAGRAPH, text);
    struct phrase_match match;
    bool is_found =
        phrases_find(log->line_phrases, line, &match) && match.tag < log->sighting_count;
    struct sighting *known = is_found ? &log->sightings[match.tag] : NULL;
    if (!known || known->rule->weight != WEIGHT_WARNING)
        known = sighting_of_topic(log, TOPIC_WARNING);
    return subject_find(log, known, line);
}

/* After a failure, frameworks raise errors of their own that only wrap it. */
static bool follows_failure(const struct log_source *source, const struct speech *speech)
{
    return (source->has_failed && (speech->rank < 0 || source->rank >= 0)) ||
           rank_signs(source->log->job, speech->rank) & SIGNS_OF_WAITING;
}

static enum proof proof_of_plain(const struct rule *rule, bool warns, bool is_exception)
{
    if (rule->tells_ending)
        return PROOF_FAILURE;
    /* Ray tells of a host's death in a warning. */
    if (warns && rule->weight == WEIGHT_DEATH && rule->id == FINDING_RANK_DIED && !rule->topic)
        return PROOF_UNLESS_ENDED_WELL;
    bool is_unsure = warns || rule->weight == WEIGHT_OMEN || (rule->is_ambiguous && !is_exception);
    return is_unsure ? PROOF_NONE : rule->is_grave ? PROOF_UNLESS_ENDED_WELL : PROOF_FAILURE;
}

/* Of an exception whose words tell nothing, or only of a connection, its frame may tell more. */
static enum topic topic_of_exception(const struct log_source *source, const struct speech *speech,
                                     const struct rule *rule, const char *exception)
{
    bool is_vague = !rule || rule->weight == WEIGHT_ERROR_WORD;
    if (!is_vague && rule->weight != WEIGHT_EXCEPTION)
        return rule->is_ambiguous && rule->sign && traceback_is_in_store(source) ? TOPIC_STORE
                                                                                 : TOPIC_NONE;
    if (follows_failure(source, speech) || exception_only_passes_on(exception))
        return TOPIC_PASSED_ON;
    if (!is_vague)
        return TOPIC_NONE;
    return traceback_is_in_store(source) ? TOPIC_RENDEZVOUS : TOPIC_EXCEPTION;
}

static bool is_complaint(const struct rule *rule)
{
    return rule->topic == TOPIC_COMPLAINT || rule->topic == TOPIC_MENTION;
}

/* "7 passed, 0 failed" */
static bool counts_no_failure(const char *text)
{
    return strcasestr(text, " 0 fail") || strcasestr(text, "failed: 0") ||
           strcasestr(text, "failed=0");
}

/* "ON_ERROR " is a setting's name, and a job at work prints its "mean error" at every step. */
static bool is_mere_word(const struct log_source *source, const struct speech *speech,
                         const struct rule *rule, const struct phrase_match *match)
{
    if (is_complaint(rule))
        return source->health.is_shown && !line_find(speech->message, "ailed");
    return rule->topic == TOPIC_ERROR_WORD && match->start > speech->message &&
           line_starts_with(match->start - 1, "_ERROR ");
}

/* PyTorch's barrier waits for the exact number of ranks, so also in vain for too many. */
static bool counts_too_many(const char *text)
{
    struct phrase_match match = {0};
    return phrase_find("(world_size={value}, *worker*={id},", text, &match) &&
           strtol(match.words[CAPTURE_ID], NULL, 10) > strtol(match.words[CAPTURE_VALUE], NULL, 10);
}

/* A line that NCCL's logger did not write, and that a rule knows or that may be an exception. */
static void classify_plain(struct log_source *source, const struct speech *speech,
                           struct sighting *sighting, struct phrase_match *match,
                           struct statement *statement)
{
    const char *exception = traceback_find_exception(source, speech->message);
    const struct rule *rule = sighting ? sighting->rule : NULL;
    bool is_vague = !rule || rule->weight == WEIGHT_ERROR_WORD;
    enum topic topic = exception ? topic_of_exception(source, speech, rule, exception) : TOPIC_NONE;
    if (exception ? !traceback_end(source) : !rule || is_mere_word(source, speech, rule, match))
        return;
    /* What an exception says may hold any word, and so may a line that was joined to this one. */
    size_t reach = (size_t)((exception ? exception : match->end) - speech->message);
    AUTO_FREE char *lead =
        xstrndup(speech->message, strnlen(speech->message, reach + (exception ? 0 : NEARBY)));
    /* NVSHMEM and the plug-ins' own tests give their errors so, as NCCL does. */
    bool warns = !line_starts_with(line_past_worker(lead), "WARN: ") && line_is_warning(lead);
    if (is_vague && (warns || (!exception && source->unfinished.sighting)))
        return;
    if (!exception && (is_vague || rule->weight == WEIGHT_EXCEPTION) &&
        follows_failure(source, speech)) {
        if (is_vague)
            return;
        topic = TOPIC_PASSED_ON;
    }
    if (rule && rule->id == FINDING_HANG && counts_too_many(speech->message))
        topic = TOPIC_TOO_MANY;
    if (topic != TOPIC_NONE) {
        sighting = sighting_of_topic(source->log, topic);
        *match = (struct phrase_match){.start = exception ? exception : match->start};
    }
    rule = sighting->rule;
    /* A traceback quotes code, behind a logger's level if it has one. */
    bool is_code = !exception && (traceback_is_open(source) || strstr(speech->message, "File \""));
    if (!is_code)
        sighting = subject_find(source->log, sighting, exception ? exception : speech->message);
    if (is_complaint(rule) && line_is_remark(lead))
        return;
    if (is_complaint(rule) && sighting->rule == rule) {
        if (rule->topic == TOPIC_MENTION || is_code || source->health.is_shown ||
            counts_no_failure(speech->message))
            return;
        sighting = sighting_of_topic(source->log, TOPIC_LAST_WORDS);
    }
    statement->sighting = sighting;
    statement->is_exception = exception;
    statement->is_slight = is_complaint(rule) || rule->topic == TOPIC_BACKTRACE;
    statement->proof = proof_of_plain(rule, warns, exception);
}

static void classify_nccl(struct log_source *source, const struct speech *speech,
                          struct sighting *sighting, struct phrase_match *match,
                          struct statement *statement)
{
    if (speech->level != NCCL_WARN) {
        statement->sighting = sighting;
        if (sighting && sighting->rule->is_info && !sighting->rule->is_ambiguous)
            statement->proof = PROOF_UNLESS_ENDED_WELL;
        return;
    }
    /* Only a bare WARN escapes the rule for all of NCCL's warnings. */
    bool is_bare = !sighting || sighting->rule->weight == WEIGHT_ERROR_WORD;
    if (is_bare)
        *match = (struct phrase_match){.start = speech->message};
    statement->sighting = is_bare ? sighting_of_warning(source->log, speech->message)
                                  : subject_find(source->log, sighting, speech->origin);
    statement->proof = proof_of_warning(source, statement->sighting->rule);
}

/* A logger's level says more than a word such as "failed". */
static struct sighting *heed_level(struct job_log *log, struct sighting *sighting, const char *text,
                                   struct phrase_match *match)
{
    bool is_vague = !sighting || (sighting->rule->weight == WEIGHT_ERROR_WORD &&
                                  sighting->rule->is_general && !sighting->rule->is_grave);
    enum topic topic = is_vague ? topic_of_level(text) : TOPIC_NONE;
    if (topic == TOPIC_NONE)
        return sighting;
    *match = (struct phrase_match){.start = text, .end = text};
    return sighting_of_topic(log, topic);
}

/* Open MPI has hundreds of messages, each in prose between two lines of exactly these dashes. */
static void heed_box(struct log_source *source, const char *text, struct phrase_match *match,
                     struct statement *statement)
{
    uint64_t order = statement->moment.order;
    const struct sighting *known = statement->sighting;
    if (*text == '-' && strspn(text, "-") == BOX_WIDTH)
        source->box_line = order + 1;
    if (source->box_line != order || (known && known->rule->topic != TOPIC_LAST_WORDS) ||
        !line_is_prose(text) || line_is_warning(text))
        return;
    *match = (struct phrase_match){.start = text};
    statement->sighting = sighting_of_topic(source->log, TOPIC_BOX);
    statement->is_slight = true;
}

void statement_classify(struct log_source *source, const struct log_line *line,
                        const struct speech *speech, struct phrase_match *match,
                        struct statement *statement)
{
    struct job_log *log = source->log;
    if (speech->level == NCCL_NONE && (statement->sighting = shell_report_find(log, line))) {
        *match = (struct phrase_match){.start = speech->message};
        statement->proof = statement->sighting->rule->is_ambiguous ? PROOF_NONE : PROOF_FAILURE;
        return;
    }
    struct phrases *phrases = speech->level == NCCL_INFO ? log->info_phrases : log->line_phrases;
    bool is_found = phrases_find(phrases, speech->origin, match);
    struct sighting *sighting =
        is_found && match->tag < log->sighting_count ? &log->sightings[match->tag] : NULL;
    statement->may_have_fact = is_found && speech->level == NCCL_NONE;
    const char *last_error = speech->level == NCCL_NONE
                                 ? find_last_error(source, speech, statement->moment.order)
                                 : NULL;
    statement->is_from_nccl = speech->level != NCCL_NONE;
    if (speech->level != NCCL_NONE) {
        classify_nccl(source, speech, sighting, match, statement);
    } else if (last_error && (!sighting || sighting->rule->weight == WEIGHT_ERROR_WORD)) {
        *match = (struct phrase_match){.start = last_error};
        statement->sighting = sighting_of_warning(log, last_error);
        statement->proof = PROOF_FAILURE;
    } else if ((sighting = heed_level(log, sighting, speech->message, match)) ||
               traceback_is_open(source) || line_find(speech->message, "Error") ||
               line_find(speech->message, "Exception")) {
        classify_plain(source, speech, sighting, match, statement);
    }
    if (speech->level == NCCL_NONE)
        heed_box(source, speech->message, match, statement);
}
