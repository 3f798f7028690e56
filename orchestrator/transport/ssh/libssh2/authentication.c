#include "authentication.h"

#include <stdlib.h>
#include <string.h>

#include "../failure.h"
#include "../keys/field.h"
#include "../login.h"
#include "../remarks.h"
#include "common/text.h"

/* sshd logs the use of its last attempt as an attack. */
enum {
    REFUSAL_LIMIT = DEFAULT_ATTEMPT_LIMIT - 1
};

/* libssh2 calls this only once the host has said that it wants the key. */
static int sign(UNUSED LIBSSH2_SESSION *session, unsigned char **signature, size_t *signature_size,
                const unsigned char *data, size_t size, void **context)
{
    struct authentication *authentication = *context;
    struct ssh_stream *stream = authentication->stream;
    const struct credential *key = authentication->key;
    AUTO(buffer) made = {0};
    if (key->agent_key) {
        if (!authentication->signing) {
            stream_await(&stream->base, "the ssh agent to sign");
            authentication->signing = key_agent_sign(stream->key_agent, key->agent_key,
                                                     field_view(data, size), stream->base.wake);
        }
        if (!key_agent_signature(authentication->signing, &made))
            return LIBSSH2_ERROR_EAGAIN;
        key_agent_request_destroy(TAKE(authentication->signing));
        stream_await(&stream->base, "the login");
    } else if (key->file->key.signer) {
        signer_sign(key->file->key.signer, field_view(data, size), &made);
    } else {
        authentication->key_needs_unlocking = true;
    }
    *signature_size = made.size;
    authentication->failed_to_sign = !made.size;
    if (made.size)
        *signature = pool_copy(&authentication->connection->memory, made.data, made.size);
    return *signature_size ? 0 : LIBSSH2_ERROR_FILE;
}

static void answer_prompts(UNUSED const char *name, UNUSED int name_size,
                           UNUSED const char *instruction, UNUSED int instruction_size, int count,
                           const LIBSSH2_USERAUTH_KBDINT_PROMPT *prompts,
                           LIBSSH2_USERAUTH_KBDINT_RESPONSE *responses, void **context)
{
    struct connection *connection = *context;
    struct authentication *authentication = connection->context;
    struct credentials *credentials = &authentication->stream->credentials;
    for (int i = 0; i < count && !authentication->question; i++) {
        AUTO_FREE char *prompt = printable_copy((const char *)prompts[i].text, prompts[i].length);
        if (prompts[i].echo || !is_password_prompt(prompt) || credentials->password_is_spent) {
            authentication->question = TAKE(prompt);
            /* An empty answer would count as a wrong one. */
            connection_unwind(connection);
            return;
        }
        credentials->password_is_spent = true;
        responses[i].length = (unsigned)strlen(credentials->password);
        responses[i].text =
            pool_copy(&connection->memory, credentials->password, responses[i].length);
    }
}

static int ask_for_methods(struct authentication *authentication)
{
    LIBSSH2_SESSION *session = authentication->connection->session;
    const char *user = authentication->stream->settings.user;
    const char *methods = libssh2_userauth_list(session, user, (unsigned)strlen(user));
    if (libssh2_userauth_authenticated(session))
        return 0;
    if (!methods && libssh2_session_last_errno(session) == LIBSSH2_ERROR_EAGAIN)
        return LIBSSH2_ERROR_EAGAIN;
    if (methods || !authentication->connection->is_broken)
        credentials_set_methods(&authentication->stream->credentials, methods ? methods : "");
    return LIBSSH2_ERROR_AUTHENTICATION_FAILED;
}

static int offer_key_text(const struct authentication *authentication)
{
    const struct credential *key = authentication->key;
    const struct key_file *file = key->file;
    const char *user = authentication->stream->settings.user;
    AUTO_FREE char *public = key->public->type ? public_key_text(key->public) : NULL;
    return libssh2_userauth_publickey_frommemory(authentication->connection->session, user,
                                                 strlen(user), public, public ? strlen(public) : 0,
                                                 file->text.data, file->text.size,
                                                 file->passphrase ? file->passphrase : "");
}

/* Makes the attempt that was chosen, or goes on with it. Returns libssh2's result. */
static int attempt_run(struct authentication *authentication)
{
    LIBSSH2_SESSION *session = authentication->connection->session;
    struct credentials *credentials = &authentication->stream->credentials;
    const char *user = authentication->stream->settings.user;
    const struct buffer *blob;
    void *context = authentication;
    switch (authentication->attempt) {
    case ATTEMPT_KEY:
        blob = &authentication->key->public->blob;
        return libssh2_userauth_publickey(session, user, (const unsigned char *)blob->data,
                                          blob->size, sign, &context);
    case ATTEMPT_KEY_TEXT:
        return offer_key_text(authentication);
    case ATTEMPT_PASSWORD:
        credentials->password_is_spent = true;
        return libssh2_userauth_password_ex(session, user, (unsigned)strlen(user),
                                            credentials->password,
                                            (unsigned)strlen(credentials->password), NULL);
    case ATTEMPT_INTERACTIVE:
        return libssh2_userauth_keyboard_interactive_ex(session, user, (unsigned)strlen(user),
                                                        answer_prompts);
    default:
        return ask_for_methods(authentication);
    }
}

const char *authentication_obstacle(const struct credential *key)
{
    const char *type = key->public->type ? key->public->type : "";
    bool is_rsa = text_starts_with(type, "ssh-rsa");
    if (text_starts_with(type, "sk-"))
        return "libssh2 cannot use a hardware key";
    if (public_key_is_certificate(key->public) && (is_rsa || !library_is_recent()))
        return "this libssh2 cannot use the certificate";
    if (is_rsa && !library_is_recent())
        return "libssh2 before 1.11 signs RSA keys only with SHA-1";
    return NULL;
}

struct credential *authentication_next_key(const struct ssh_stream *stream)
{
    const struct credentials *credentials = &stream->credentials;
    if (!credentials_host_takes(credentials, "publickey"))
        return NULL;
    for (size_t i = 0; i < credentials->key_count; i++) {
        struct credential *key = &credentials->keys[i];
        /* With no ssh to leave it to, a doubtful key is worth a try. */
        if (!key->is_spent && (!stream->client->ssh_program || !authentication_obstacle(key)))
            return key;
    }
    return NULL;
}

static enum attempt_kind attempt_for_key(const struct credential *key)
{
    if (key->agent_key || key->file->key.signer)
        return ATTEMPT_KEY;
    if (key->file->state == KEY_READY)
        return ATTEMPT_KEY_TEXT;
    return key->public->type ? ATTEMPT_KEY : ATTEMPT_UNLOCK;
}

static enum attempt_kind choose_attempt(struct authentication *authentication)
{
    const struct ssh_stream *stream = authentication->stream;
    const struct credentials *credentials = &stream->credentials;
    authentication->key = authentication_next_key(stream);
    /* Asking costs a round trip, but counts as a refusal unless it comes first. */
    bool expects_password = credentials->password && !stream->base.target.has_cluster_key;
    if (!credentials->methods &&
        (!authentication->key || (expects_password && authentication->refusals == 0)))
        return ATTEMPT_METHODS;
    /* The password gets the connection's last attempt, since giving one up is penalised. */
    bool is_last = authentication->refusals == REFUSAL_LIMIT - 1;
    if (credentials_can_use_password(credentials) && (!authentication->key || is_last))
        return ATTEMPT_AWAIT_PASSWORD;
    return authentication->key ? attempt_for_key(authentication->key) : ATTEMPT_NONE;
}

/* The system's ssh starts at the first step again, so it needs the key that passed that. */
static void leave_questions_to_ssh(const struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    if (authentication->passed_key) {
        authentication->passed_key->is_spent = false;
        credentials_set_methods(&stream->credentials, NULL);
    }
    login_hand_over(stream, "the login asks for more than a password");
}

static void give_up(const struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    const struct credentials *credentials = &stream->credentials;
    const struct credential *left = credentials_next_key(credentials);
    const char *reason = left ? authentication_obstacle(left) : NULL;
    if (!reason && !credentials->password_is_spent &&
        (credentials_host_takes(credentials, "gssapi-with-mic") ||
         credentials_host_takes(credentials, "hostbased")))
        reason = "the host takes a kind of login that libssh2 lacks";
    if (authentication->passed_key && !credentials->password_is_spent &&
        credentials_host_takes(credentials, "keyboard-interactive") &&
        stream->client->ssh_program && terminal_is_available())
        leave_questions_to_ssh(authentication);
    else if (!reason || !login_hand_over(stream, reason))
        fail_login(stream);
}

static void pass_on_question(const struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    const char *question = authentication->question;
    if (is_password_prompt(question) && stream->credentials.password_is_spent) {
        fail_login(stream);
    } else if (stream->client->ssh_program && terminal_is_available()) {
        /* The host went on to another question, so the password was not refused. */
        stream->credentials.password_is_spent = false;
        leave_questions_to_ssh(authentication);
    } else {
        fail_question(stream, question);
    }
}

static void note_hang_up(const struct authentication *authentication)
{
    if (authentication->has_waited_for_user) {
        authentication->stream->credentials.password_is_spent = false;
        login_reconnect(authentication->stream);
    } else {
        fail_hung_up(authentication->stream);
    }
}

static void note_refusal(struct authentication *authentication, int result)
{
    struct credentials *credentials = &authentication->stream->credentials;
    enum attempt_kind attempt = authentication->attempt;
    struct credential *key = authentication->key;
    authentication->attempt = ATTEMPT_NONE;
    if (authentication->key_needs_unlocking) {
        authentication->attempt = ATTEMPT_UNLOCK;
        return;
    }
    if (attempt == ATTEMPT_KEY || attempt == ATTEMPT_KEY_TEXT) {
        stream_log(&authentication->stream->base, "refused: %s", credential_name(key));
        key->is_spent = true;
        credentials->cluster_key_was_refused |=
            result == LIBSSH2_ERROR_AUTHENTICATION_FAILED &&
            credential_is_installed(authentication->stream, key);
        /* A signed key that does not suffice may be the first of several steps. */
        if (result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED &&
            !authentication->connection->is_broken) {
            credentials_set_methods(credentials, NULL);
            if (!authentication->failed_to_sign)
                authentication->passed_key = key;
        }
    }
    if (attempt == ATTEMPT_INTERACTIVE && !credentials->password_is_spent)
        credentials_set_methods(credentials, "publickey");
    authentication->refusals += attempt != ATTEMPT_METHODS || authentication->refusals > 0;
}

static enum progress await_passphrase(struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    struct credential *key = authentication->key;
    if (!keyring_unlock(stream->client->keyring, key->file, &stream->base.waiter)) {
        authentication->has_waited_for_user = true;
        alarm_clear(stream->base.deadline);
        return PROGRESS_WAITING;
    }
    key->is_spent = key->file->state != KEY_READY;
    authentication->attempt = ATTEMPT_NONE;
    return PROGRESS_DONE;
}

static enum progress await_password(struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    if (!password_await(stream)) {
        authentication->has_waited_for_user = true;
        return PROGRESS_WAITING;
    }
    stream_await(&stream->base, "the login");
    if (!stream->credentials.password)
        authentication->attempt = ATTEMPT_NONE;
    else if (credentials_host_takes(&stream->credentials, "password"))
        authentication->attempt = ATTEMPT_PASSWORD;
    else
        authentication->attempt = ATTEMPT_INTERACTIVE;
    return PROGRESS_DONE;
}

/* Returns false if there is nothing more to offer on this connection, which is then gone. */
static bool begin_attempt(struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    bool is_broken = authentication->connection->is_broken;
    enum attempt_kind attempt = choose_attempt(authentication);
    if (attempt == ATTEMPT_NONE) {
        give_up(authentication);
    } else if (is_broken &&
               (!authentication->connection->was_dismissed || !authentication->refusals)) {
        fail_hung_up(stream);
    } else if (is_broken ||
               (authentication->refusals >= REFUSAL_LIMIT && stream->server != SERVER_PENALISES)) {
        login_reconnect(stream);
    } else {
        authentication->attempt = attempt;
        authentication->key_needs_unlocking = false;
        stream_await(&stream->base, "the login");
        return true;
    }
    return false;
}

static void note_success(const struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    enum attempt_kind attempt = authentication->attempt;
    const char *means = attempt == ATTEMPT_METHODS ? "no credential" : "the password";
    if (attempt == ATTEMPT_KEY || attempt == ATTEMPT_KEY_TEXT) {
        means = credential_name(authentication->key);
        const struct public_key *key = authentication->key->public;
        AUTO_FREE char *fingerprint = key->type ? public_key_fingerprint(key) : NULL;
        if (fingerprint)
            credentials_note_accepted(stream, fingerprint);
        if (public_key_is_certificate(key))
            stream->credentials.safeguard = SAFEGUARD_CERTIFICATE;
    }
    /* A host that asks for nothing has checked the user by other means, as a VPN's sshd does. */
    if (attempt == ATTEMPT_METHODS)
        stream->credentials.safeguard = SAFEGUARD_OTHER;
    if (authentication->passed_key)
        stream->credentials.safeguard = SAFEGUARD_SECOND_FACTOR;
    stream_log(&stream->base, "logged in as %s with %s (libssh2 %s)", stream->settings.user, means,
               libssh2_version(0));
}

enum progress authentication_advance(struct authentication *authentication)
{
    struct ssh_stream *stream = authentication->stream;
    for (;;) {
        if (authentication->attempt == ATTEMPT_NONE && !begin_attempt(authentication))
            return PROGRESS_FAILED;
        if (authentication->attempt == ATTEMPT_UNLOCK) {
            if (await_passphrase(authentication) == PROGRESS_WAITING)
                return PROGRESS_WAITING;
            continue;
        }
        if (authentication->attempt == ATTEMPT_AWAIT_PASSWORD) {
            if (await_password(authentication) == PROGRESS_WAITING)
                return PROGRESS_WAITING;
            continue;
        }
        int result = attempt_run(authentication);
        if (result == 0) {
            note_success(authentication);
            authentication->attempt = ATTEMPT_NONE;
            return PROGRESS_DONE;
        }
        if (result == LIBSSH2_ERROR_EAGAIN && !authentication->connection->is_broken)
            return PROGRESS_WAITING;
        if (authentication->question)
            pass_on_question(authentication);
        else if (result == LIBSSH2_ERROR_PASSWORD_EXPIRED)
            fail_expired_password(stream);
        else if (authentication->connection->is_broken &&
                 !authentication->connection->was_dismissed)
            note_hang_up(authentication);
        else {
            note_refusal(authentication, result);
            continue;
        }
        return PROGRESS_FAILED;
    }
}

bool authentication_is_paused(const struct authentication *authentication)
{
    return authentication->attempt == ATTEMPT_UNLOCK ||
           authentication->attempt == ATTEMPT_AWAIT_PASSWORD || authentication->signing;
}

void authentication_release(struct authentication *authentication)
{
    key_agent_request_destroy(authentication->signing);
    free(authentication->question);
}
