#include "password.h"

#include <string.h>

#include "client.h"
#include "common/text.h"

/* Hosts that come this close after one another are listed above the question together. */
static const double gathering_seconds = 0.5;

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
    char *password = (char *)client->options.password;
    if (password)
        explicit_bzero(password, strlen(password));
    free(password);
}
