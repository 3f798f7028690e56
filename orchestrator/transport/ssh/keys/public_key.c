#include "public_key.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "field.h"

bool public_key_from_blob(struct public_key *key, const void *blob, size_t size)
{
    *key = (struct public_key){0};
    struct field fields = field_view(blob, size);
    struct field type = field_get_string(&fields);
    field_get_string(&fields);
    if (fields.failed || type.size == 0)
        return false;
    for (size_t i = 0; i < type.size; i++)
        if (!isgraph(type.data[i]))
            return false;
    key->type = xstrndup((const char *)type.data, type.size);
    buffer_append(&key->blob, blob, size);
    return true;
}

bool public_key_from_text(struct public_key *key, const char *text)
{
    *key = (struct public_key){0};
    const char *type = text + strspn(text, " \t");
    size_t type_size = strcspn(type, " \t");
    const char *digits = type + type_size + strspn(type + type_size, " \t");
    AUTO(buffer) blob = {0};
    bool is_key = base64_decode(&blob, digits, strcspn(digits, " \t\r\n")) &&
                  public_key_from_blob(key, blob.data, blob.size) &&
                  field_equals(field_view(type, type_size), key->type);
    if (!is_key)
        public_key_release(key);
    return is_key;
}

bool public_key_equals(const struct public_key *left, const struct public_key *right)
{
    return left->type && right->type && buffer_equal(&left->blob, &right->blob);
}

bool public_key_is_certificate(const struct public_key *key)
{
    return key->type && text_ends_with(key->type, "-cert-v01@openssh.com");
}

char *public_key_text(const struct public_key *key)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s ", key->type);
    base64_encode(&text, key->blob.data, key->blob.size);
    return buffer_take(&text);
}

char *public_key_fingerprint(const struct public_key *key)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)key->blob.data, key->blob.size, digest);
    struct buffer text = {0};
    buffer_append_text(&text, "SHA256:");
    base64_encode(&text, digest, sizeof(digest));
    buffer_truncate(&text, strcspn(text.data, "="));
    return buffer_take(&text);
}

void public_key_release(struct public_key *key)
{
    free(key->type);
    buffer_release(&key->blob);
    key->type = NULL;
}
