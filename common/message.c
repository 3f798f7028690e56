#include "common/message.h"

void wire_put_digest(struct buffer *out, struct digest digest)
{
    buffer_append(out, &digest, sizeof(digest));
}

struct digest wire_get_digest(struct wire_reader *reader)
{
    struct digest digest;
    wire_get_bytes(reader, &digest, sizeof(digest));
    return digest;
}

void message_put_list(struct buffer *out, struct string_list list)
{
    wire_put_list(out, &list);
}

struct string_list message_get_list(struct wire_reader *reader)
{
    struct string_list list = {0};
    wire_get_list(reader, &list);
    return list;
}

void message_put_environment(struct buffer *out, struct environment environment)
{
    environment_encode(&environment, out);
}

struct environment message_get_environment(struct wire_reader *reader)
{
    struct environment environment = {0};
    environment_decode(reader, &environment);
    return environment;
}
