#include "openssh_login.h"

#include <errno.h>
#include <string.h>

#include "../failure.h"
#include "../login.h"
#include "../remarks.h"
#include "common/text.h"

/* ssh's prompt shows this much of a key's path. */
enum {
    SHOWN_PATH_LIMIT = 100
};

static struct key_file *find_key_asked_for(const struct ssh_stream *stream, const char *question)
{
    for (size_t i = 0; i < stream->credentials.key_count; i++) {
        struct key_file *file = stream->credentials.keys[i].file;
        if (!file)
            continue;
        AUTO_FREE char *expected =
            xformat("Enter passphrase for key '%.*s'", SHOWN_PATH_LIMIT, file->path);
        if (text_starts_with(question, expected))
            return file;
    }
    return NULL;
}

static void give_answer(struct openssh_login *login, const char *answer)
{
    askpass_answer(login->askpass, answer);
    stream_await(&login->stream->base, "the login");
}

static void ask_person(struct openssh_login *login, const char *question)
{
    struct ssh_stream *stream = login->stream;
    if (!login->prompt) {
        AUTO_FREE char *text = printable_copy(question, strlen(question));
        AUTO(buffer) lines = {0};
        password_add_fingerprint(stream, &lines);
        buffer_printf(&lines, "%s ", text);
        login->prompt = prompt_create(stream->client->terminal, lines.data, stream->base.wake);
    } else if (prompt_answer(login->prompt)) {
        give_answer(login, prompt_answer(login->prompt));
        prompt_destroy(TAKE(login->prompt));
    }
}

/* Returns false if the backend is gone. ssh is stopped rather than given an answer known wrong.
 */
static bool answer_question(struct openssh_login *login, const char *question, bool is_direct)
{
    struct ssh_stream *stream = login->stream;
    struct credentials *credentials = &stream->credentials;
    struct key_file *file = find_key_asked_for(stream, question);
    if (file) {
        if (keyring_unlock(stream->client->keyring, file, &stream->base.waiter))
            give_answer(login, file->passphrase ? file->passphrase : "");
        else
            alarm_clear(stream->base.deadline);
    } else if (is_direct && !stream->control_path && is_password_prompt(question)) {
        if (credentials->password && !credentials->password_is_spent && !password_await(stream))
            return true;
        if (!credentials->password || credentials->password_is_spent) {
            if (credentials_next_key(credentials))
                login_reconnect(stream);
            else
                fail_login(stream);
            return false;
        }
        credentials->password_is_spent = true;
        give_answer(login, credentials->password);
    } else if (login->prompt || terminal_is_available()) {
        if (is_direct && !text_starts_with(question, "Enter passphrase"))
            credentials->safeguard = SAFEGUARD_SECOND_FACTOR;
        ask_person(login, question);
    } else if (text_starts_with(question, "Enter passphrase")) {
        give_answer(login, ""); /* which makes ssh skip the key */
    } else {
        fail_question(stream, question);
        return false;
    }
    return true;
}

/* Returns false if the backend is gone. */
static bool note_host_key(struct openssh_login *login)
{
    struct ssh_stream *stream = login->stream;
    AUTO(public_key) added = {0};
    if (!stream->host_key && openssh_command_new_host_key(&login->command, &added))
        return login_verify_host(stream, &added);
    if (!stream->host_key && login->log.is_logged_in && login->log.fingerprint) {
        const struct public_key *known = trust_find(&stream->trust, login->log.fingerprint);
        stream->host_key = known ? public_key_text(known) : NULL;
    }
    return true;
}

/* The cluster's key has a run to itself, but ssh_config's keys can use up the attempts first. */
static void note_refusals(const struct openssh_login *login)
{
    if (login->log.offered_key && !login->log.key_was_wanted &&
        login->log.trouble != TROUBLE_TOO_MANY_ATTEMPTS && login->command.key_count &&
        credential_is_installed(login->stream, login->command.keys[0]))
        login->stream->credentials.cluster_key_was_refused = true;
}

enum progress openssh_login_advance(struct openssh_login *login, int ssh_id)
{
    struct ssh_stream *stream = login->stream;
    const struct openssh_log *log = &login->log;
    if (log->methods)
        credentials_set_methods(&stream->credentials, log->methods);
    /* ssh stores a new key before it asks anything, so in this order no question finds it unseen.
     */
    bool is_direct;
    const char *question = askpass_receive(login->askpass, ssh_id, &is_direct);
    if (question && stream->greeting) {
        /* The first to ask is the ProxyCommand. */
        askpass_answer_with_connection(login->askpass, watch_fd(stream->greeting));
        watch_destroy(TAKE(stream->greeting));
        question = NULL;
    }
    if (log->server != SERVER_UNKNOWN)
        first_login_note_server(stream, log->server);
    if (!note_host_key(login))
        return PROGRESS_FAILED;
    if (stream->control_path ? log->is_logged_in : log->started_command) {
        note_refusals(login);
        if (log->wanted_key)
            credentials_note_accepted(stream, log->wanted_key);
        if (log->safeguard)
            stream->credentials.safeguard = log->safeguard;
        if (stream->is_first_login &&
            !libssh2_would_log_in(stream, &log->proposal, log->wanted_key))
            stream->login.needs_system = true;
        stream_log(&stream->base, "logged in as %s (the system's ssh)", stream->settings.user);
        return PROGRESS_DONE;
    }
    if (log->step_count != login->steps_seen)
        stream_await(&stream->base, log->is_logged_in  ? "the command to start"
                                    : log->fingerprint ? "the login"
                                                       : "the SSH handshake");
    login->steps_seen = log->step_count;
    if (question && !answer_question(login, question, is_direct))
        return PROGRESS_FAILED;
    return PROGRESS_WAITING;
}

static void take_back_keys(const struct openssh_login *login)
{
    for (size_t i = 0; i < login->command.key_count; i++)
        login->command.keys[i]->is_spent = false;
}

/*
 * One of this run's keys passed the first step, and the second was not offered, since other keys
 * were left. Makes these keys the last ones, so that the next run goes on to it.
 */
static void keep_keys_that_passed(const struct openssh_login *login)
{
    struct credentials *credentials = &login->stream->credentials;
    if (!login->log.key_was_wanted || credentials_host_takes(credentials, "publickey"))
        return;
    bool were_left = false;
    for (size_t i = 0; i < credentials->key_count; i++) {
        were_left |= !credentials->keys[i].is_spent;
        credentials->keys[i].is_spent = true;
    }
    if (!were_left)
        return;
    take_back_keys(login);
    credentials_set_methods(credentials, NULL);
}

/* The host cut the run short. Returns false, and does nothing, unless that got any key tried. */
static bool spend_only_offered_keys(const struct openssh_login *login)
{
    const struct string_list *offered = &login->log.offered_keys;
    bool was_offered[KEY_LIMIT] = {0};
    bool got_further = false;
    for (size_t i = 0; i < login->command.key_count; i++) {
        for (size_t j = 0; j < offered->count && !was_offered[i]; j++)
            was_offered[i] = credential_is(login->command.keys[i], offered->items[j]);
        got_further |= was_offered[i];
    }
    for (size_t i = 0; i < login->command.key_count && got_further; i++)
        login->command.keys[i]->is_spent = was_offered[i];
    return got_further;
}

static void try_other_credentials(struct openssh_login *login)
{
    struct credentials *credentials = &login->stream->credentials;
    bool was_cut_short = login->log.trouble == TROUBLE_TOO_MANY_ATTEMPTS;
    bool goes_on = was_cut_short && !credentials_can_use_password(credentials) &&
                   spend_only_offered_keys(login);
    bool tries_singly = was_cut_short && !goes_on && !credentials->has_low_attempt_limit &&
                        !credentials->password_is_spent;
    if (tries_singly) {
        credentials->has_low_attempt_limit = true;
        for (size_t i = 1; i < login->command.key_count; i++)
            login->command.keys[i]->is_spent = false;
    }
    bool got_further = tries_singly || login->command.key_count > 0;
    if (got_further &&
        (credentials_next_key(credentials) || credentials_can_use_password(credentials)))
        login_reconnect(login->stream);
    else
        fail_login(login->stream);
}

static void fail_with_ssh_words(struct openssh_login *login, enum stream_ending ending)
{
    const char *printed = text_trim(login->diagnostics.data ? login->diagnostics.data : &(char){0});
    const char *last_line = strrchr(printed, '\n') ? strrchr(printed, '\n') + 1 : printed;
    const char *words = login->log.last_error;
    if (!words || (*last_line && login->log.trouble <= TROUBLE_DROPPED && !login->log.fingerprint))
        words = last_line;
    AUTO_FREE char *text = printable_copy(words, strlen(words));
    stream_end(&login->stream->base, ending, "try `ssh -v HOST`, which should fail the same way",
               "ssh failed: %s", *text ? text : "it gave no reason");
}

static void fail_connection(struct openssh_login *login)
{
    static const int known_errors[] = {ECONNREFUSED, EHOSTUNREACH, ENETUNREACH, ETIMEDOUT};
    for (size_t i = 0; i < COUNT_OF(known_errors); i++) {
        if (strstr(login->log.last_error, strerror(known_errors[i]))) {
            fail_to_connect(login->stream, known_errors[i]);
            return;
        }
    }
    fail_with_ssh_words(login, STREAM_UNREACHABLE);
}

static void fail_before_handshake(struct openssh_login *login)
{
    struct ssh_stream *stream = login->stream;
    const char *greeting = login->log.greeting;
    if (greeting && !is_busy_greeting(greeting)) {
        fail_not_ssh(stream, greeting);
    } else if (login->log.trouble == TROUBLE_NOT_SSH) {
        fail_not_ssh(stream, "");
    } else if (stream->settings.jump && !greeting) {
        fail_behind_jump_host(stream);
    } else if (login->log.is_connected || greeting) {
        take_back_keys(login);
        login_dropped(stream);
    } else {
        fail_with_ssh_words(login, STREAM_UNREACHABLE);
    }
}

void openssh_login_fail(struct openssh_login *login)
{
    struct ssh_stream *stream = login->stream;
    if (stream->ssh_is_precaution && !login->log.fingerprint) {
        take_back_keys(login);
        login_take_back(stream);
        return;
    }
    switch (login->log.trouble) {
    case TROUBLE_DROPPED:
    case TROUBLE_NOT_SSH:
        fail_before_handshake(login);
        break;
    case TROUBLE_UNKNOWN_NAME:
        fail_to_resolve(stream, "the name is unknown");
        break;
    case TROUBLE_CONNECT:
        fail_connection(login);
        break;
    case TROUBLE_COMMAND_REFUSED:
        fail_command_refused(stream);
        break;
    case TROUBLE_DENIED:
    case TROUBLE_TOO_MANY_ATTEMPTS:
        note_refusals(login);
        keep_keys_that_passed(login);
        try_other_credentials(login);
        break;
    case TROUBLE_KEY_REJECTED:
        fail_with_ssh_words(login, STREAM_HOST_KEY_REFUSED);
        break;
    case TROUBLE_KEY_UNKNOWN:
        fail_host_key(stream, TRUST_NEW);
        break;
    case TROUBLE_KEY_CHANGED:
        fail_host_key(stream, TRUST_CHANGED);
        break;
    case TROUBLE_KEY_REVOKED:
        fail_host_key(stream, TRUST_REVOKED);
        break;
    default:
        fail_with_ssh_words(login, STREAM_UNREACHABLE);
    }
}

void openssh_login_finish(struct openssh_login *login)
{
    openssh_command_release(&login->command);
    askpass_destroy(login->askpass);
    prompt_destroy(login->prompt);
    buffer_release(&login->diagnostics);
    login->askpass = NULL;
    login->prompt = NULL;
}
