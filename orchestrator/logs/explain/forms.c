/* Errors that no rule knows word for word: whether a line is one, and what it is about. */
#include <ctype.h>
#include <string.h>

#include "evidence.h"

enum {
    MAX_WORDS = 400, /* bytes; the rest of a long message is lists and guesses */
    PROSE_WORDS = 5,
};

/* Each subject has a rule for every form of an error, since those weigh differently. */
static const enum weight weights[] = {WEIGHT_EXCEPTION, WEIGHT_WARNING, WEIGHT_HINT};

void subjects_add(struct job_log *log)
{
    size_t count = 0;
    for (const struct rule *subject = rules_of_subjects; subject->phrases; subject++) {
        for (const char *const *phrase = subject->phrases; *phrase; phrase++)
            phrases_add(log->subject_phrases, *phrase, log->sighting_count + count);
        for (size_t i = 0; i < COUNT_OF(weights); i++) {
            struct rule *rule = APPEND(log->subject_rules, count);
            *rule = *subject;
            rule->weight = weights[i];
            rule->blame = weights[i] == WEIGHT_EXCEPTION ? BLAME_FIRST : subject->blame;
        }
    }
    for (size_t i = 0; i < count; i++)
        APPEND(log->sightings, log->sighting_count)->rule = &log->subject_rules[i];
}

/* The end of a name such as "rdma-worker-7", whose words are no subject; else `text`. */
static const char *past_host(const char *text)
{
    const char *end = text;
    bool is_numbered = false;
    for (; is_in_name(*end); end++)
        is_numbered |= end > text && *end == '-' && isdigit((unsigned char)end[1]);
    return is_numbered ? end : text;
}

/* A sentence of advice, as in "Try CUDA IPC instead", is no part of what went wrong. */
static bool starts_advice(const char *text)
{
    static const char *const words[] = {
        "Try ", "Use ", "Set ",    "Launch ", "Run ",      "See ",      "If ",
        "To ",  "For ", "You can", "You may", "Consider ", "Otherwise", "Alternatively"};
    for (size_t i = 0; *text == '.' && text[1] == ' ' && i < COUNT_OF(words); i++)
        if (line_starts_with(text + strlen(". "), words[i]))
            return true;
    return false;
}

/* "cudaIpcOpen() failed: -9" becomes " cuda ipc open failed -9 ". */
static void split_words(const char *text, char *words, size_t room)
{
    size_t size = 0;
    words[size++] = ' ';
    for (unsigned char last = ' '; size + 4 < room; last = (unsigned char)*text++) {
        text = is_in_name((char)last) ? text : past_host(text);
        if (!*text || starts_advice(text))
            break;
        unsigned char byte = (unsigned char)*text;
        if (isalnum(byte) ? isupper(byte) && islower(last) : isalnum(last))
            words[size++] = ' ';
        if (isalnum(byte) || (byte == '-' && !isalnum(last) && isdigit((unsigned char)text[1])))
            words[size++] = (char)tolower(byte);
    }
    words[size++] = ' ';
    words[size] = '\0';
}

/* Whether the subject adds to what the general rule says. */
static bool tells_more(const struct rule *subject, const struct rule *general)
{
    /* What frameworks put round an error of NCCL's speaks of timeouts and deaths in any case. */
    if (subject->id == FINDING_NONE || (subject->is_ambiguous && general->weight == WEIGHT_VAGUE))
        return false;
    /* The class of an exception does not make CUDA's failure the program's. */
    return subject->id != general->id &&
           (subject->id != FINDING_PROGRAM_ERROR || general->weight != WEIGHT_EXCEPTION);
}

struct sighting *subject_find(struct job_log *log, struct sighting *general, const char *text)
{
    char words[MAX_WORDS];
    struct phrase_match match;
    if (!general->rule->is_general)
        return general;
    split_words(text, words, sizeof(words));
    if (!phrases_find(log->subject_phrases, words, &match))
        return general;
    struct sighting *found = &log->sightings[match.tag];
    for (size_t i = 1; i < COUNT_OF(weights) && weights[i] <= general->rule->weight; i++)
        found++;
    return tells_more(found->rule, general->rule) ? found : general;
}

/* glog's "E0519 22:00", c10's "[E socket.cpp" and "[E519 ", XLA's "E x/y.cc", Ray's "7 E 7". */
static bool has_level(const char *text, char letter)
{
    for (const char *at = text; (at = strchr(at, letter)); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        const char *next = at + 1 + digits;
        if ((at > text && isalnum((unsigned char)at[-1])) || *next++ != ' ')
            continue;
        size_t size = strcspn(next, " ");
        if (digits ? digits >= 3 && size > 2 && next[2] == ':'
                   : memmem(next, size, ".cc:", 4) || memmem(next, size, ".cpp:", 5) ||
                         (at - text > 4 && at[-5] == ',' && isdigit((unsigned char)*next)))
            return true;
    }
    return false;
}

enum topic topic_of_level(const char *text)
{
    return has_level(text, 'E')   ? TOPIC_ERROR_WORD
           : has_level(text, 'F') ? TOPIC_FATAL
                                  : TOPIC_NONE;
}

/* Not NCCL's advice to set NCCL_DEBUG=WARN. */
static bool has_warn_level(const char *text)
{
    const char *word = strstr(text, "WARN");
    return word && (word == text || word[-1] != '=');
}

bool line_is_warning(const char *text)
{
    return strstr(text, "Warning") || has_warn_level(text) || strstr(text, "warning:") ||
           line_starts_with(text, "[W") || (*text == 'W' && isdigit((unsigned char)text[1])) ||
           has_level(text, 'W') ||
           strstr(text, "failed call to cuInit"); /* TensorFlow goes on without a GPU */
}

bool line_is_remark(const char *text)
{
    return strstr(text, "INFO") || strstr(text, "DEBUG ") || strstr(text, " DIAG ") ||
           has_level(text, 'I');
}

/* A sentence, where a table or a logger would have figures and marks. */
bool line_is_prose(const char *text)
{
    size_t words = 0;
    for (const char *at = text; *at && !strchr("[|=:", *at); at++)
        words += *at == ' ' && islower((unsigned char)at[1]);
    return isupper((unsigned char)*text) && words >= PROSE_WORDS;
}

const char *line_past_worker(const char *text)
{
    text += strspn(text, " \t");
    const char *end = *text == '(' ? strstr(text, ") ") : NULL;
    return end && memmem(text, (size_t)(end - text), "pid=", 4) ? end + strlen(") ") : text;
}
