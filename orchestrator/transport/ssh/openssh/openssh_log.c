#include "openssh_log.h"

#include <stdlib.h>
#include <string.h>

#include "../credentials.h"
#include "../remarks.h"
#include "common/text.h"

enum {
    LINE_LIMIT = 1024,
    STEP_LIMIT = 64,
    OFFER_LIMIT = 256,
};

static const struct {
    const char *sign;
    enum openssh_trouble trouble;
} troubles[] = {
    {"exchange_identification: Connection closed", TROUBLE_DROPPED},
    {"exchange_identification: read: Connection reset", TROUBLE_DROPPED},
    {"banner line contains invalid characters", TROUBLE_NOT_SSH},
    {"Could not resolve hostname", TROUBLE_UNKNOWN_NAME},
    {"connect to host", TROUBLE_CONNECT},
    {"Unable to negotiate", TROUBLE_NO_ALGORITHM},
    {"channel 0: open failed", TROUBLE_COMMAND_REFUSED},
    {"exec request failed", TROUBLE_COMMAND_REFUSED},
    {"Permission denied (", TROUBLE_DENIED},
    {"Too many authentication failures", TROUBLE_TOO_MANY_ATTEMPTS},
    {"Host key verification failed", TROUBLE_KEY_REJECTED},
    {"you have requested strict checking", TROUBLE_KEY_UNKNOWN},
    {"REMOTE HOST IDENTIFICATION HAS CHANGED", TROUBLE_KEY_CHANGED},
    {"REVOKED HOST KEY DETECTED", TROUBLE_KEY_REVOKED},
    {"revoked by file", TROUBLE_KEY_REVOKED},
};

static void replace(char **field, const char *text, size_t size)
{
    free(*field);
    *field = printable_copy(text, size);
}

static const char *after(const char *line, const char *sign)
{
    const char *found = strstr(line, sign);
    return found ? found + strlen(sign) : NULL;
}

static void read_debugging(struct openssh_log *log, const char *line)
{
    const char *fingerprint = strstr(line, "SHA256:");
    const char *methods = after(line, "Authentications that can continue: ");
    const char *greeting = after(line, "banner line 0: ");
    bool is_step = true;
    if (text_starts_with(line, "Connection established")) {
        log->is_connected = true;
    } else if (text_starts_with(line, "Server host ") && fingerprint && !log->fingerprint) {
        replace(&log->fingerprint, fingerprint, strcspn(fingerprint, ", "));
    } else if (text_starts_with(line, "Server accepts key") && fingerprint) {
        log->key_was_wanted = true;
        replace(&log->wanted_key, fingerprint, strcspn(fingerprint, ", "));
    } else if (methods) {
        replace(&log->methods, methods, strlen(methods));
    } else if (greeting) {
        replace(&log->greeting, greeting, strlen(greeting));
    } else if (text_starts_with(line, "Remote protocol version")) {
        free(TAKE(log->greeting));
        log->server = server_kind_of(line);
    } else if (text_starts_with(line, "Entering interactive session")) {
        log->is_logged_in = true;
    } else if (text_starts_with(line, "Sending command")) {
        log->started_command = true;
    } else {
        log->offered_key |= text_starts_with(line, "Offering public key");
        log->key_was_wanted |= text_starts_with(line, "Server accepts key");
        log->command_exited |= strstr(line, "channel 0 rtype exit-") != NULL;
        is_step = false;
    }
    if (is_step && log->step_count < STEP_LIMIT)
        log->step_count++;
}

/* Reads the whole line, since a key's type follows its path. OpenSSH 8.7 changed the wording. */
static void read_safeguards(struct openssh_log *log, const char *line)
{
    const char *method = NULL;
    if (text_starts_with(line, "debug1: Server accepts key: "))
        log->key_safeguard = strstr(line, "-CERT SHA256:") ? SAFEGUARD_CERTIFICATE
                             : strstr(line, "-SK SHA256:") ? SAFEGUARD_HARDWARE_KEY
                                                           : NULL;
    else if (text_starts_with(line, "Authenticated ") && strstr(line, "with partial success"))
        log->safeguard = SAFEGUARD_SECOND_FACTOR;
    else if (text_starts_with(line, "Authenticated to "))
        method = after(line, " using \"");
    else
        method = after(line, "debug1: Authentication succeeded (");
    if (!method || log->safeguard)
        return;
    if (text_starts_with(method, "publickey"))
        log->safeguard = log->key_safeguard;
    else if (!text_starts_with(method, "password") && !text_starts_with(method, "keyboard-"))
        log->safeguard = SAFEGUARD_OTHER;
}

/* Reads the whole line too. ssh logs its own proposal and then the host's, which so remains. */
static void read_offers(struct openssh_log *log, const char *line)
{
    const struct {
        const char *start;
        char **list;
    } lists[] = {
        {"debug2: KEX algorithms: ", &log->proposal.key_exchanges},
        {"debug2: host key algorithms: ", &log->proposal.host_keys},
        {"debug2: ciphers ctos: ", &log->proposal.ciphers},
        {"debug2: MACs ctos: ", &log->proposal.macs},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!text_starts_with(line, lists[i].start))
            continue;
        const char *names = line + strlen(lists[i].start);
        free(*lists[i].list);
        *lists[i].list = xstrndup(names, strcspn(names, "\r"));
    }
    const char *key = strstr(line, " SHA256:");
    if (key && text_starts_with(line, "debug1: Offering public key: ") &&
        !strstr(line, "-CERT SHA256:") && log->offered_keys.count < OFFER_LIMIT)
        string_list_adopt(&log->offered_keys, xstrndup(key + 1, strcspn(key + 1, " \r")));
}

static void read_notice(struct openssh_log *log, const char *line)
{
    if (strstr(line, "Permanently added"))
        return;
    enum openssh_trouble trouble = TROUBLE_NONE;
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (strstr(line, troubles[i].sign))
            trouble = troubles[i].trouble;
    bool is_summary =
        text_starts_with(line, "Authenticated to") || text_starts_with(line, "Transferred:") ||
        text_starts_with(line, "Bytes per second") || text_starts_with(line, "OpenSSH_");
    if (trouble >= log->trouble && !is_summary) {
        log->trouble = trouble;
        replace(&log->last_error, line, strlen(line));
    }
}

void openssh_log_feed(struct openssh_log *log, const char *data, size_t size,
                      void (*notice)(void *context, const char *line), void *context)
{
    for (size_t i = 0; i < size; i++) {
        if (data[i] != '\n') {
            buffer_append_capped(&log->partial_line, &data[i], 1, LINE_LIMIT);
            continue;
        }
        read_safeguards(log, buffer_text(&log->partial_line));
        read_offers(log, buffer_text(&log->partial_line));
        AUTO_FREE char *line =
            printable_copy(buffer_text(&log->partial_line), log->partial_line.size);
        if (text_starts_with(line, "debug1: ")) {
            read_debugging(log, line + strlen("debug1: "));
        } else if (*line && !text_starts_with(line, "debug")) {
            read_notice(log, line);
            notice(context, line);
        }
        buffer_truncate(&log->partial_line, 0);
    }
}

void openssh_log_release(struct openssh_log *log)
{
    buffer_release(&log->partial_line);
    free(log->fingerprint);
    free(log->wanted_key);
    string_list_release(&log->offered_keys);
    free(log->proposal.key_exchanges);
    free(log->proposal.host_keys);
    free(log->proposal.ciphers);
    free(log->proposal.macs);
    free(log->methods);
    free(log->greeting);
    free(log->last_error);
    *log = (struct openssh_log){0};
}
