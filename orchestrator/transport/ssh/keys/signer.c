/* These calls are the ones that OpenSSL 1.1 and 3 have in common. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "signer.h"

#include <openssl/ec.h>
#include <openssl/rsa.h>
#include <stdlib.h>

enum {
    POINT_SIZE_LIMIT = 133
};

static const struct curve {
    const char *type;
    const char *name;
    int id;
    const EVP_MD *(*digest)(void);
} curves[] = {
    {"ecdsa-sha2-nistp256", "nistp256", NID_X9_62_prime256v1, EVP_sha256},
    {"ecdsa-sha2-nistp384", "nistp384", NID_secp384r1, EVP_sha384},
    {"ecdsa-sha2-nistp521", "nistp521", NID_secp521r1, EVP_sha512},
};

static BIGNUM *get_integer(struct field *fields)
{
    struct field bytes = field_get_string(fields);
    BIGNUM *integer = BN_bin2bn(bytes.data, (int)bytes.size, NULL);
    if (!integer)
        abort();
    BN_set_flags(integer, BN_FLG_CONSTTIME);
    return integer;
}

static void put_integer(struct buffer *out, const BIGNUM *integer)
{
    /* With room for a sign bit. */
    int size = BN_num_bits(integer) / 8 + 1;
    AUTO_FREE unsigned char *bytes = xcalloc((size_t)size, 1);
    BN_bn2binpad(integer, bytes, size);
    field_put_string(out, bytes, (size_t)size);
}

static EVP_PKEY *read_ed25519(struct field *fields)
{
    field_get_string(fields); /* the public key, which also follows the seed */
    struct field pair = field_get_string(fields);
    if (pair.size != (size_t)2 * ED25519_KEY_SIZE)
        return NULL;
    return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, pair.data, ED25519_KEY_SIZE);
}

static EVP_PKEY *read_ecdsa(struct field *fields, const struct curve *curve)
{
    field_get_string(fields); /* the curve's name */
    struct field point = field_get_string(fields);
    BIGNUM *secret = get_integer(fields);
    EC_KEY *key = EC_KEY_new_by_curve_name(curve->id);
    EVP_PKEY *signer = EVP_PKEY_new();
    if (fields->failed || !key || !signer || !EC_KEY_oct2key(key, point.data, point.size, NULL) ||
        !EC_KEY_set_private_key(key, secret) || !EVP_PKEY_set1_EC_KEY(signer, key)) {
        EVP_PKEY_free(signer);
        signer = NULL;
    }
    EC_KEY_free(key);
    BN_clear_free(secret);
    return signer;
}

/* The private exponent modulo (prime - 1), which the file leaves out. */
static BIGNUM *reduce_exponent(const BIGNUM *exponent, const BIGNUM *prime)
{
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *order = BN_dup(prime);
    BIGNUM *reduced = BN_new();
    if (!scratch || !order || !reduced)
        abort();
    BN_sub_word(order, 1);
    BN_mod(reduced, exponent, order, scratch);
    BN_clear_free(order);
    BN_CTX_free(scratch);
    return reduced;
}

static EVP_PKEY *read_rsa(struct field *fields)
{
    BIGNUM *modulus = get_integer(fields);
    BIGNUM *public_exponent = get_integer(fields);
    BIGNUM *exponent = get_integer(fields);
    BIGNUM *coefficient = get_integer(fields);
    BIGNUM *first_prime = get_integer(fields);
    BIGNUM *second_prime = get_integer(fields);
    RSA *key = RSA_new();
    EVP_PKEY *signer = EVP_PKEY_new();
    if (!key || !signer)
        abort();
    RSA_set0_key(key, modulus, public_exponent, exponent);
    RSA_set0_factors(key, first_prime, second_prime);
    RSA_set0_crt_params(key, reduce_exponent(exponent, first_prime),
                        reduce_exponent(exponent, second_prime), coefficient);
    if (fields->failed || !EVP_PKEY_set1_RSA(signer, key)) {
        EVP_PKEY_free(signer);
        signer = NULL;
    }
    RSA_free(key);
    return signer;
}

EVP_PKEY *signer_read(struct field *fields)
{
    struct field type = field_get_string(fields);
    if (field_equals(type, "ssh-ed25519"))
        return read_ed25519(fields);
    if (field_equals(type, "ssh-rsa"))
        return read_rsa(fields);
    for (size_t i = 0; i < COUNT_OF(curves); i++)
        if (field_equals(type, curves[i].type))
            return read_ecdsa(fields, &curves[i]);
    return NULL;
}

static const struct curve *find_curve(EVP_PKEY *signer)
{
    if (EVP_PKEY_base_id(signer) != EVP_PKEY_EC)
        return NULL;
    int id = EC_GROUP_get_curve_name(EC_KEY_get0_group(EVP_PKEY_get0_EC_KEY(signer)));
    for (size_t i = 0; i < COUNT_OF(curves); i++)
        if (curves[i].id == id)
            return &curves[i];
    return NULL;
}

bool signer_public_key(EVP_PKEY *signer, struct public_key *key)
{
    AUTO(buffer) blob = {0};
    unsigned char point[POINT_SIZE_LIMIT];
    size_t size = sizeof(point);
    const struct curve *curve = find_curve(signer);
    if (curve) {
        const EC_KEY *pair = EVP_PKEY_get0_EC_KEY(signer);
        size = EC_POINT_point2oct(EC_KEY_get0_group(pair), EC_KEY_get0_public_key(pair),
                                  POINT_CONVERSION_UNCOMPRESSED, point, size, NULL);
        field_put_text(&blob, curve->type);
        field_put_text(&blob, curve->name);
        field_put_string(&blob, point, size);
    } else if (EVP_PKEY_base_id(signer) == EVP_PKEY_RSA) {
        field_put_text(&blob, "ssh-rsa");
        put_integer(&blob, RSA_get0_e(EVP_PKEY_get0_RSA(signer)));
        put_integer(&blob, RSA_get0_n(EVP_PKEY_get0_RSA(signer)));
    } else if (EVP_PKEY_base_id(signer) == EVP_PKEY_ED25519 &&
               EVP_PKEY_get_raw_public_key(signer, point, &size) == 1) {
        field_put_text(&blob, "ssh-ed25519");
        field_put_string(&blob, point, size);
    }
    return public_key_from_blob(key, blob.data, blob.size);
}

/* RFC 4252, section 7. */
struct field login_request_algorithm(struct field request)
{
    field_get_string(&request); /* session */
    field_get_byte(&request);   /* message type */
    field_get_string(&request); /* user */
    field_get_string(&request); /* service */
    field_get_string(&request); /* "publickey" */
    field_get_byte(&request);   /* "is signed" */
    return field_get_string(&request);
}

static const EVP_MD *choose_digest(EVP_PKEY *signer, struct field algorithm)
{
    const struct curve *curve = find_curve(signer);
    if (EVP_PKEY_base_id(signer) != EVP_PKEY_RSA)
        return curve ? curve->digest() : NULL;
    if (field_equals(algorithm, "rsa-sha2-512"))
        return EVP_sha512();
    return field_equals(algorithm, "rsa-sha2-256") ? EVP_sha256() : EVP_sha1();
}

static void put_ecdsa_signature(struct buffer *out, const unsigned char *encoded, size_t size)
{
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &encoded, (long)size);
    if (pair) {
        put_integer(out, ECDSA_SIG_get0_r(pair));
        put_integer(out, ECDSA_SIG_get0_s(pair));
    }
    ECDSA_SIG_free(pair);
}

void signer_sign(EVP_PKEY *signer, struct field request, struct buffer *signature)
{
    const EVP_MD *digest = choose_digest(signer, login_request_algorithm(request));
    size_t size = (size_t)EVP_PKEY_size(signer);
    AUTO_FREE unsigned char *bytes = xcalloc(size + 1, 1);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = context && EVP_DigestSignInit(context, NULL, digest, NULL, signer) == 1 &&
                     EVP_DigestSign(context, bytes, &size, request.data, request.size) == 1;
    if (is_signed && find_curve(signer))
        put_ecdsa_signature(signature, bytes, size);
    else if (is_signed)
        buffer_append(signature, bytes, size);
    EVP_MD_CTX_free(context);
}
