/* A shell's word that a signal ended a command. The signals' names are common words elsewhere. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "evidence.h"

#define DIGITS "0123456789"

/* "[PID] NAME [COMMAND]". Only zsh writes the name in lower case, and always behind a lead. */
static struct sighting *read_report(const struct job_log *log, const char *text, bool has_lead)
{
    text += strspn(text, "+- \t");
    size_t digits = strspn(text, DIGITS);
    bool has_pid = digits && text[digits] == ' ';
    text += has_pid ? digits + strspn(text + digits, " ") : 0;
    if (!isupper((unsigned char)*text) && !(has_lead && islower((unsigned char)*text)))
        return NULL;
    for (size_t i = log->first_signal_rule; log->sightings[i].rule->names_signals; i++) {
        for (const char *const *name = log->sightings[i].rule->phrases; *name; name++) {
            if (toupper((unsigned char)*text) != **name ||
                strncasecmp(text, *name, strlen(*name)) != 0)
                continue;
            const char *rest = text + strlen(*name);
            bool is_padded =
                text_starts_with(rest, "  ") || text_starts_with(rest, " (core dumped)");
            if (is_padded || (has_pid && *rest == ' ') || (!*rest && *text == **name))
                return &log->sightings[i];
        }
    }
    return NULL;
}

/* Where "job.sh: line 5: " ends, or NULL. The script's name may have been taken for a prefix. */
static const char *after_script_line(const char *text)
{
    const char *at = text_starts_with(text, "line ") ? text : line_find(text, ": line ");
    if (!at)
        return NULL;
    at += strlen(*at == ':' ? ": line " : "line ");
    at += strspn(at, DIGITS);
    return *at == ':' ? at + 1 : NULL;
}

struct sighting *shell_report_find(const struct job_log *log, const struct log_line *line)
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
