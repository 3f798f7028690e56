#include "attempt.h"

#include <stdlib.h>
#include <string.h>

#include "../keys/field.h"
#include "../remarks.h"

/* libssh2 calls this only once the host has said that it wants the key. */
static int sign(UNUSED LIBSSH2_SESSION *session, unsigned char **signature, size_t *signature_size,
                const unsigned char *data, size_t size, void **context)
{
    struct authentication *authentication = *context;
    struct ssh_stream *stream = authentication->stream;
    const struct credential *key = authentication->key;
    struct buffer made = {0};
    if (key->agent_key) {
        if (!authentication->signing) {
            stream_await(&stream->base, "the ssh agent to sign");
            authentication->signing = key_agent_sign(stream->key_agent, key->agent_key,
                                                     field_view(data, size), stream->base.wake);
        }
        if (!key_agent_signature(authentication->signing, &made))
            return LIBSSH2_ERROR_EAGAIN;
        key_agent_request_destroy(authentication->signing);
        authentication->signing = NULL;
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
    buffer_release(&made);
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
        char *prompt = printable_copy((const char *)prompts[i].text, prompts[i].length);
        if (prompts[i].echo || !is_password_prompt(prompt) || credentials->password_is_spent) {
            authentication->question = prompt;
            /* An empty answer would count as a wrong one. */
            connection_unwind(connection);
            return;
        }
        credentials->password_is_spent = true;
        responses[i].length = (unsigned)strlen(credentials->password);
        responses[i].text =
            pool_copy(&connection->memory, credentials->password, responses[i].length);
        free(prompt);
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
    char *public = key->public->type ? public_key_text(key->public) : NULL;
    int result = libssh2_userauth_publickey_frommemory(
        authentication->connection->session, user, strlen(user), public,
        public ? strlen(public) : 0, file->text.data, file->text.size,
        file->passphrase ? file->passphrase : "");
    free(public);
    return result;
}

int attempt_run(struct authentication *authentication)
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
