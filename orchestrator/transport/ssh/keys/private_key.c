#include "private_key.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <string.h>

#include "field.h"

enum {
    LINE_WIDTH = 70,
    BLOCK_SIZE = 8
};

static const char armour_begin[] = "-----BEGIN OPENSSH PRIVATE KEY-----";
static const char armour_end[] = "-----END OPENSSH PRIVATE KEY-----";
static const char magic[] = "openssh-key-v1";

void secret_release(struct buffer *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->capacity);
    buffer_release(secret);
}

static bool parse_container(struct private_key *key, struct field fields)
{
    struct field start = field_get_bytes(&fields, sizeof(magic));
    struct field cipher = field_get_string(&fields);
    field_get_string(&fields); /* the key derivation */
    field_get_string(&fields); /* and its parameters */
    uint32_t key_count = field_get_number(&fields);
    struct field public = field_get_string(&fields);
    struct field secrets = field_get_string(&fields);
    if (fields.failed || memcmp(start.data, magic, start.size) != 0 || key_count != 1 ||
        !public_key_from_blob(&key->public, public.data, public.size))
        return false;
    key->is_encrypted = !field_equals(cipher, "none");
    field_get_bytes(&secrets, 2 * sizeof(uint32_t)); /* the check on a passphrase */
    if (!key->is_encrypted)
        key->signer = signer_read(&secrets);
    return true;
}

static int note_encryption(UNUSED char *passphrase, UNUSED int size, UNUSED int writing,
                           void *context)
{
    struct private_key *key = context;
    key->is_encrypted = true;
    return -1;
}

static bool parse_pem(struct private_key *key, const char *text)
{
    BIO *input = BIO_new_mem_buf(text, -1);
    EVP_PKEY *parsed = input ? PEM_read_bio_PrivateKey(input, NULL, note_encryption, key) : NULL;
    if (parsed && signer_public_key(parsed, &key->public))
        key->signer = parsed;
    else
        EVP_PKEY_free(parsed);
    BIO_free(input);
    ERR_clear_error();
    return key->signer || key->is_encrypted;
}

bool private_key_parse(struct private_key *key, const char *text)
{
    *key = (struct private_key){0};
    const char *begin = strstr(text, armour_begin);
    if (!begin)
        return strstr(text, "PRIVATE KEY-----") && parse_pem(key, text);
    begin += strlen(armour_begin);
    const char *end = strstr(begin, armour_end);
    AUTO_SECRET container = {0};
    return end && base64_decode(&container, begin, (size_t)(end - begin)) &&
           parse_container(key, field_view(container.data, container.size));
}

/* `pair` is the seed and then the public key. */
static void build_container(struct buffer *out, const unsigned char *pair)
{
    AUTO(buffer) public = {0};
    field_put_text(&public, "ssh-ed25519");
    field_put_string(&public, pair + ED25519_KEY_SIZE, ED25519_KEY_SIZE);

    /* Two equal numbers prove a passphrase right; without one, any value serves. */
    AUTO_SECRET secrets = {0};
    field_put_number(&secrets, 0);
    field_put_number(&secrets, 0);
    buffer_append(&secrets, public.data, public.size);
    field_put_string(&secrets, pair, 2 * ED25519_KEY_SIZE);
    field_put_text(&secrets, "nccl-orchestrate");
    for (char padding = 1; secrets.size % BLOCK_SIZE; padding++)
        buffer_append_char(&secrets, padding);

    buffer_append(out, magic, sizeof(magic));
    field_put_text(out, "none");
    field_put_text(out, "none");
    field_put_text(out, "");
    field_put_number(out, 1);
    field_put_string(out, public.data, public.size);
    field_put_string(out, secrets.data, secrets.size);
}

static void append_armoured(struct buffer *text, const struct buffer *container)
{
    AUTO_SECRET digits = {0};
    base64_encode(&digits, container->data, container->size);
    buffer_printf(text, "%s\n", armour_begin);
    for (size_t start = 0; start < digits.size; start += LINE_WIDTH)
        buffer_printf(text, "%.*s\n", LINE_WIDTH, digits.data + start);
    buffer_printf(text, "%s\n", armour_end);
}

bool private_key_generate(struct buffer *text)
{
    unsigned char pair[2 * ED25519_KEY_SIZE];
    size_t public_size = ED25519_KEY_SIZE;
    EVP_PKEY *key = NULL;
    if (RAND_priv_bytes(pair, ED25519_KEY_SIZE) == 1)
        key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, pair, ED25519_KEY_SIZE);
    bool made = key && EVP_PKEY_get_raw_public_key(key, pair + ED25519_KEY_SIZE, &public_size) == 1;
    if (made) {
        AUTO_SECRET container = {0};
        build_container(&container, pair);
        append_armoured(text, &container);
    }
    EVP_PKEY_free(key);
    explicit_bzero(pair, sizeof(pair));
    return made;
}

void private_key_release(struct private_key *key)
{
    public_key_release(&key->public);
    EVP_PKEY_free(key->signer);
    *key = (struct private_key){0};
}
