/* The plain SHA-1 calls let a half-made HMAC be copied without an allocation. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "known_hosts.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "../keys/field.h"
#include "../settings/patterns.h"
#include "common/name_table.h"
#include "common/text.h"

/* Every look-up must try every hashed name, so the half that depends on the salt is done once. */
struct hashed_line {
    SHA_CTX inner;
    SHA_CTX outer;
    unsigned char digest[SHA_DIGEST_LENGTH];
    const struct known_key *key;
};

struct pattern_line {
    struct string_list patterns;
    const struct known_key *key;
};

struct known_hosts {
    char *path;
    struct known_key **keys;
    size_t key_count;
    struct name_table plain_names; /* of struct known_matches */
    struct hashed_line *hashed;
    size_t hashed_count;
    struct pattern_line *patterned;
    size_t patterned_count;
};

struct known_hosts *known_hosts_create(const char *path)
{
    struct known_hosts *file = xcalloc(1, sizeof(*file));
    file->path = xstrdup(path);
    return file;
}

static void begin_hmac_half(SHA_CTX *state, const struct buffer *salt, unsigned char pad)
{
    unsigned char block[SHA_CBLOCK];
    memset(block, pad, sizeof(block));
    for (size_t i = 0; i < salt->size; i++)
        block[i] ^= (unsigned char)salt->data[i];
    SHA1_Init(state);
    SHA1_Update(state, block, sizeof(block));
}

/* `text` is "SALT|DIGEST". */
static void add_hashed_name(struct known_hosts *file, const char *text, const struct known_key *key)
{
    AUTO(buffer) salt = {0};
    AUTO(buffer) digest = {0};
    const char *bar = strchr(text, '|');
    if (bar && base64_decode(&salt, text, (size_t)(bar - text)) &&
        base64_decode(&digest, bar + 1, strlen(bar + 1)) && salt.size == SHA_DIGEST_LENGTH &&
        digest.size == SHA_DIGEST_LENGTH) {
        struct hashed_line *line = APPEND(file->hashed, file->hashed_count);
        begin_hmac_half(&line->inner, &salt, 0x36);
        begin_hmac_half(&line->outer, &salt, 0x5c);
        memcpy(line->digest, digest.data, digest.size);
        line->key = key;
    }
}

static bool hashed_name_matches(const struct hashed_line *line, const char *name)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX state = line->inner;
    SHA1_Update(&state, name, strlen(name));
    SHA1_Final(digest, &state);
    state = line->outer;
    SHA1_Update(&state, digest, sizeof(digest));
    SHA1_Final(digest, &state);
    return memcmp(digest, line->digest, sizeof(digest)) == 0;
}

static void add_plain_names(struct known_hosts *file, const char *text, const struct known_key *key)
{
    AUTO(string_list) names = {0};
    AUTO_FREE char *lower = lower_case_copy(text);
    text_split(lower, ",", &names);
    for (size_t i = 0; i < names.count; i++) {
        struct known_matches *listed = name_table_get(&file->plain_names, names.items[i]);
        if (!listed) {
            listed = xcalloc(1, sizeof(*listed));
            name_table_put(&file->plain_names, names.items[i], listed);
        }
        *APPEND(listed->keys, listed->count) = key;
    }
}

/* Ends the word at `*cursor`, and moves to the next. */
static char *take_word(char **cursor)
{
    char *word = *cursor + strspn(*cursor, " \t");
    *cursor = word + strcspn(word, " \t");
    if (**cursor)
        *(*cursor)++ = '\0';
    return word;
}

static void parse_line(struct known_hosts *file, char *line)
{
    struct known_key parsed = {.kind = KNOWN_HOST_KEY, .path = file->path};
    const char *names = take_word(&line);
    if (strcmp(names, "@revoked") == 0)
        parsed.kind = KNOWN_REVOKED;
    else if (strcmp(names, "@cert-authority") == 0)
        parsed.kind = KNOWN_AUTHORITY;
    if (parsed.kind != KNOWN_HOST_KEY)
        names = take_word(&line);
    if (*names == '#' || *names == '@' || !public_key_from_text(&parsed.key, line))
        return;

    struct known_key *key = xcalloc(1, sizeof(*key));
    *key = parsed;
    *APPEND(file->keys, file->key_count) = key;
    if (text_starts_with(names, "|1|")) {
        add_hashed_name(file, names + strlen("|1|"), key);
    } else if (strpbrk(names, "*?!")) {
        struct pattern_line *patterned = APPEND(file->patterned, file->patterned_count);
        text_split(names, ",", &patterned->patterns);
        patterned->key = key;
    } else {
        add_plain_names(file, names, key);
    }
}

void known_hosts_parse(struct known_hosts *file, const char *text, size_t size)
{
    for (size_t start = 0; start < size;) {
        const char *newline = memchr(text + start, '\n', size - start);
        size_t end = newline ? (size_t)(newline - text) : size;
        AUTO_FREE char *line = xstrndup(text + start, end - start);
        parse_line(file, line);
        start = end + 1;
    }
}

void known_hosts_find(const struct known_hosts *file, const char *name,
                      struct known_matches *matches)
{
    const struct known_matches *listed = name_table_get(&file->plain_names, name);
    for (size_t i = 0; listed && i < listed->count; i++)
        *APPEND(matches->keys, matches->count) = listed->keys[i];
    for (size_t i = 0; i < file->patterned_count; i++)
        if (patterns_match(&file->patterned[i].patterns, name))
            *APPEND(matches->keys, matches->count) = file->patterned[i].key;
    for (size_t i = 0; i < file->hashed_count; i++)
        if (hashed_name_matches(&file->hashed[i], name))
            *APPEND(matches->keys, matches->count) = file->hashed[i].key;
}

static void destroy_matches(void *value)
{
    struct known_matches *matches = value;
    free(matches->keys);
    free(matches);
}

void known_hosts_destroy(struct known_hosts *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->key_count; i++) {
        public_key_release(&file->keys[i]->key);
        free(file->keys[i]);
    }
    for (size_t i = 0; i < file->patterned_count; i++)
        string_list_release(&file->patterned[i].patterns);
    name_table_release(&file->plain_names, destroy_matches);
    free(file->keys);
    free(file->hashed);
    free(file->patterned);
    free(file->path);
    free(file);
}
