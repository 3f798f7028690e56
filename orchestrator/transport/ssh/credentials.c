#include "credentials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "common/text.h"
#include "keys/field.h"
#include "remarks.h"
#include "settings/patterns.h"

/* Hosts that come this close after one another are listed above the question together. */
static const double gathering_seconds = 0.5;

static const struct public_key *find_in_agent(const struct ssh_stream *stream,
                                              const struct public_key *key)
{
    size_t count = 0;
    const struct public_key *keys =
        stream->key_agent ? key_agent_keys(stream->key_agent, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (public_key_equals(&keys[i], key))
            return &keys[i];
    return NULL;
}

static void add(struct credentials *credentials, struct credential credential)
{
    for (size_t i = 0; i < credentials->key_count; i++) {
        const struct public_key *planned = credentials->keys[i].public;
        if (planned == credential.public || public_key_equals(planned, credential.public))
            return;
    }
    *APPEND(credentials->keys, credentials->key_count) = credential;
}

/* A certificate holds its key's fields after a type and a nonce; a key, after a type. */
static bool certifies(const struct public_key *certificate, const struct public_key *key)
{
    struct field fields = field_view(key->blob.data, key->blob.size);
    struct field certified = field_view(certificate->blob.data, certificate->blob.size);
    field_get_string(&fields);
    field_get_string(&certified);
    field_get_string(&certified);
    certified = field_get_bytes(&certified, fields.size);
    return public_key_is_certificate(certificate) && !certified.failed &&
           memcmp(certified.data, fields.data, fields.size) == 0;
}

static void add_certificate(struct ssh_stream *stream, struct credential key, const char *path)
{
    const struct key_file *certificate = keyring_load(stream->client->keyring, path);
    if (!certifies(&certificate->key.public, key.public))
        return;
    key.public = &certificate->key.public;
    key.certificate_path = certificate->path;
    add(&stream->credentials, key);
}

static void add_with_certificates(struct ssh_stream *stream, struct credential key)
{
    const struct string_list *configured = &stream->settings.certificate_files;
    for (size_t i = 0; i < configured->count && key.public->type; i++)
        add_certificate(stream, key, configured->items[i]);
    if (key.file) {
        AUTO_FREE char *path = xformat("%s-cert.pub", key.file->path);
        add_certificate(stream, key, path);
    }
    add(&stream->credentials, key);
}

static void add_file(struct ssh_stream *stream, const char *path, bool may_ask)
{
    struct key_file *file = keyring_load(stream->client->keyring, path);
    struct credential key = {.public = &file->key.public, .file = file};
    key.agent_key = file->state == KEY_READY ? NULL : find_in_agent(stream, key.public);
    bool is_locked = file->state == KEY_LOCKED || file->state == KEY_GIVEN_UP;
    if (key.agent_key || file->state == KEY_READY || (is_locked && may_ask))
        add_with_certificates(stream, key);
}

static void add_configured_files(struct ssh_stream *stream, bool may_ask)
{
    const struct string_list *paths = &stream->settings.identity_files;
    for (size_t i = 0; i < paths->count; i++)
        add_file(stream, paths->items[i], may_ask);
}

static void add_agent_keys(struct ssh_stream *stream)
{
    size_t count = 0;
    const struct public_key *keys = stream->key_agent && !stream->settings.identities_only
                                        ? key_agent_keys(stream->key_agent, &count)
                                        : NULL;
    for (size_t i = 0; i < count; i++)
        add_with_certificates(stream,
                              (struct credential){.public = &keys[i], .agent_key = &keys[i]});
}

bool credential_is(const struct credential *key, const char *fingerprint)
{
    AUTO_FREE char *own = key->public->type ? public_key_fingerprint(key->public) : NULL;
    return own && strcmp(own, fingerprint) == 0;
}

bool credentials_have_key(const struct credentials *credentials, const char *fingerprint)
{
    for (size_t i = 0; i < credentials->key_count; i++)
        if (credential_is(&credentials->keys[i], fingerprint))
            return true;
    return false;
}

/* Hosts tend to accept the same key, and each refusal is logged and may be penalised. */
static void promote(struct credentials *credentials, const char *means, size_t position)
{
    struct credential *keys = credentials->keys;
    for (size_t i = 0; i < credentials->key_count && *means; i++) {
        if (!credential_is(&keys[i], means))
            continue;
        keys[i].is_proven = true;
        credentials->named_count += i >= credentials->named_count;
        if (i <= position)
            return;
        struct credential promoted = keys[i];
        memmove(&keys[position + 1], &keys[position], (i - position) * sizeof(*keys));
        keys[position] = promoted;
        return;
    }
}

void credentials_plan(struct ssh_stream *stream)
{
    const struct ssh_options *options = &stream->client->options;
    const struct stream_target *target = &stream->base.target;
    stream->credentials.is_planned = true;
    if (!stream->control_path)
        stream->credentials.password = options->asks_password ? "" : options->password;
    if (options->cluster_key && target->has_cluster_key)
        add_file(stream, options->cluster_key, false);
    if (target->identity) {
        const struct key_file *file = keyring_load(stream->client->keyring, target->identity);
        if (file->state == KEY_MISSING)
            stream_log(&stream->base, "[ssh] identity is not used: %s", file->problem);
        add_file(stream, target->identity, true);
    }
    size_t fixed_count = stream->credentials.key_count;
    if (stream->settings.names_identity_files)
        add_configured_files(stream, false);
    stream->credentials.named_count = stream->credentials.key_count;
    add_agent_keys(stream);
    add_configured_files(stream, false);
    if (options->cluster_key && (!stream->control_path || options->cluster_key_forwards))
        add_file(stream, options->cluster_key, false);
    add_configured_files(stream, true);
    promote(&stream->credentials, stream->client->previous.means, fixed_count);
    promote(&stream->credentials, stream->login.means, fixed_count);
}

void credentials_note_accepted(struct ssh_stream *stream, const char *means)
{
    /* The user's own key is the one that is hard to find again, once ours is gone. */
    struct credentials *credentials = &stream->credentials;
    if (credentials->key_count && credential_is_installed(stream, &credentials->keys[0]) &&
        credential_is(&credentials->keys[0], means))
        return;
    snprintf(stream->login.means, sizeof(stream->login.means), "%s", means);
    stream->client->previous = stream->login;
}

struct credential *credentials_next_key(const struct credentials *credentials)
{
    for (size_t i = 0; i < credentials->key_count; i++)
        if (!credentials->keys[i].is_spent)
            return credentials_host_takes(credentials, "publickey") ? &credentials->keys[i] : NULL;
    return NULL;
}

bool credential_is_installed(const struct ssh_stream *stream, const struct credential *key)
{
    const char *path = stream->client->options.cluster_key;
    return stream->base.target.has_cluster_key && path && key->file &&
           strcmp(key->file->path, path) == 0;
}

bool credentials_host_takes(const struct credentials *credentials, const char *method)
{
    return !credentials->methods || comma_list_contains(credentials->methods, method);
}

bool credentials_can_use_password(const struct credentials *credentials)
{
    return credentials->password && !credentials->password_is_spent &&
           (credentials_host_takes(credentials, "password") ||
            credentials_host_takes(credentials, "keyboard-interactive"));
}

void credentials_set_methods(struct credentials *credentials, const char *methods)
{
    free(credentials->methods);
    credentials->methods = methods ? printable_copy(methods, strlen(methods)) : NULL;
}

const char *credential_name(const struct credential *credential)
{
    if (credential->certificate_path)
        return credential->certificate_path;
    return credential->agent_key ? "a key in the agent" : credential->file->path;
}

void credentials_release(struct credentials *credentials)
{
    free(credentials->keys);
    free(credentials->methods);
    *credentials = (struct credentials){0};
}

void password_add_fingerprint(struct ssh_stream *stream, struct buffer *lines)
{
    AUTO_FREE char *fingerprint = trust_take_new_fingerprint(&stream->trust);
    if (fingerprint)
        buffer_printf(lines, "new host key of %s is %s\n", stream->base.target.name, fingerprint);
}

static void on_alarm(void *context)
{
    struct ssh_client *client = context;
    struct password_question *question = &client->password_question;
    if (!question->prompt) {
        AUTO_FREE char *text =
            xformat("%sPassword for the hosts: ", buffer_text(&question->fingerprints));
        question->prompt = prompt_create(client->terminal, text, question->alarm);
        return;
    }
    const char *answer = prompt_answer(question->prompt);
    client->options.password = *answer ? xstrdup(answer) : NULL;
    if (client->options.typed_password)
        *client->options.typed_password = xstrdup_optional(client->options.password);
    prompt_destroy(TAKE(question->prompt));
    question->is_answered = true;
    waitlist_wake(&question->waiting);
}

bool password_await(struct ssh_stream *stream)
{
    struct ssh_client *client = stream->client;
    struct password_question *question = &client->password_question;
    if (client->options.asks_password && !question->is_answered) {
        if (!question->alarm)
            question->alarm = alarm_create(client->base.loop, on_alarm, client);
        if (!question->prompt && !stream->base.waiter.list) {
            password_add_fingerprint(stream, &question->fingerprints);
            alarm_set(question->alarm, gathering_seconds);
        }
        waiter_join(&stream->base.waiter, &question->waiting);
        alarm_clear(stream->base.deadline);
        return false;
    }
    AUTO(buffer) line = {0};
    stream->credentials.password = client->options.password;
    if (client->options.password && client->options.notify)
        password_add_fingerprint(stream, &line);
    if (line.size)
        client->options.notify(text_trim(line.data));
    return true;
}

void password_release(struct ssh_client *client)
{
    prompt_destroy(client->password_question.prompt);
    alarm_destroy(client->password_question.alarm);
    buffer_release(&client->password_question.fingerprints);
    secret_free((char *)client->options.password);
}
