/*
 * Messages as structs. `MESSAGE(NAME, FIELD...)` after `struct NAME` defines NAME_put, NAME_get and
 * NAME_release from one list of fields, so that the two ends cannot disagree.
 *
 * A message owns its lists and environments, and borrows its texts and bytes: those that were read
 * lie in the reader's input. A NULL text arrives as "".
 */
#pragma once

#include "common/environment.h"
#include "common/sha256.h"
#include "common/wire.h"

void wire_put_digest(struct buffer *out, struct digest digest);
struct digest wire_get_digest(struct wire_reader *reader);
void message_put_list(struct buffer *out, struct string_list list);
struct string_list message_get_list(struct wire_reader *reader);
void message_put_environment(struct buffer *out, struct environment environment);
struct environment message_get_environment(struct wire_reader *reader);

static inline void message_keep(UNUSED const void *field)
{
}

/* clang-format off */
#define FIELD_CODEC(verb, field) _Generic((field),                                                 \
    bool: wire_##verb##_u8,                                                                        \
    uint8_t: wire_##verb##_u8,                                                                     \
    uint32_t: wire_##verb##_u32, /* also enums */                                                  \
    uint64_t: wire_##verb##_u64,                                                                   \
    const char *: wire_##verb##_text,                                                              \
    struct digest: wire_##verb##_digest,                                                           \
    struct span: wire_##verb##_span,                                                               \
    struct string_list: message_##verb##_list,                                                     \
    struct environment: message_##verb##_environment)

#define FIELD_PUT(field) FIELD_CODEC(put, message->field)(out, message->field);
#define FIELD_GET(field) message.field = FIELD_CODEC(get, message.field)(reader);
#define FIELD_RELEASE(field) _Generic(message->field,                                              \
    struct string_list: string_list_release,                                                       \
    struct environment: environment_release,                                                       \
    default: message_keep)(&message->field);

#define EACH_1(apply, field) apply(field)
#define EACH_2(apply, field, ...) apply(field) EACH_1(apply, __VA_ARGS__)
#define EACH_3(apply, field, ...) apply(field) EACH_2(apply, __VA_ARGS__)
#define EACH_4(apply, field, ...) apply(field) EACH_3(apply, __VA_ARGS__)
#define EACH_5(apply, field, ...) apply(field) EACH_4(apply, __VA_ARGS__)
#define EACH_6(apply, field, ...) apply(field) EACH_5(apply, __VA_ARGS__)
#define EACH_7(apply, field, ...) apply(field) EACH_6(apply, __VA_ARGS__)
#define EACH_8(apply, field, ...) apply(field) EACH_7(apply, __VA_ARGS__)
#define NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define EACH(apply, ...)                                                                           \
    NINTH(__VA_ARGS__, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, )           \
    (apply, __VA_ARGS__)
/* clang-format on */

#define MESSAGE(name, ...)                                                                         \
    static inline void name##_put(struct buffer *out, const struct name *message)                  \
    {                                                                                              \
        EACH(FIELD_PUT, __VA_ARGS__)                                                               \
    }                                                                                              \
    static inline struct name name##_get(struct wire_reader *reader)                               \
    {                                                                                              \
        struct name message = {0};                                                                 \
        EACH(FIELD_GET, __VA_ARGS__)                                                               \
        return message;                                                                            \
    }                                                                                              \
    static inline void name##_release(struct name *message)                                        \
    {                                                                                              \
        EACH(FIELD_RELEASE, __VA_ARGS__)                                                           \
    }                                                                                              \
    struct name
