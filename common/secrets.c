#include "common/secrets.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz" CAPITALS DIGITS
#define NAME_CHARACTERS ALPHANUMERIC "_-"

enum {
    RANDOM_PART = 16 /* letters and digits in a row, which tell a token from a host's name */
};

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* In either case. */
static bool word_ends_in(const char *word, size_t size, const char *ending)
{
    size_t length = strlen(ending);
    return size >= length && strncasecmp(word + size - length, ending, length) == 0;
}

static bool ends_in_any(const char *word, size_t size, const char *const *endings)
{
    while (*endings && !word_ends_in(word, size, *endings))
        endings++;
    return *endings;
}

static bool is_any(const char *word, size_t size, const char *const *words)
{
    while (*words && !(size == strlen(*words) && word_ends_in(word, size, *words)))
        words++;
    return *words;
}

static bool is_secret_word(const char *word, size_t size)
{
    if (is_any(word, size,
               LIST("pkey", "qkey", "lkey", "rkey", "mkey", "hostkey", "pubkey", "publickey",
                    "monkey", "bypass", "compass", "oldpwd")))
        return false;
    return ends_in_any(word, size,
                       LIST("token", "secret", "secrets", "password", "passwd", "pass", "pwd",
                            "passphrase", "credential", "credentials", "creds", "key", "cookie",
                            "signature", "webhook")) ||
           is_any(word, size,
                  LIST("auth", "authorization", "cred", "pw", "pat", "sas", "sig", "dsn", "jwt"));
}

/* HF_TOKEN, PGPASSWORD, api-key, AccountKey; but not NCCL_IB_PKEY or TOKENIZERS_PARALLELISM. */
static bool name_looks_secret(const char *name, size_t size)
{
    if (is_any(name, size, LIST("pwd", "--ask-pass")))
        return false;
    for (size_t at = 0; at < size; at++) {
        size_t word = strspn(name + at, ALPHANUMERIC);
        if (is_secret_word(name + at, word))
            return true;
        at += word;
    }
    return false;
}

/* A token of a well-known shape. */
static bool word_is_token(const char *word, size_t size)
{
    static const char *const starts[] = {
        "hf_",   "ghp_",   "gho_", "ghs_", "ghu_", "github_pat_", "sk-",       "sk_live_", "xoxb-",
        "xoxp-", "glpat-", "AKIA", "ASIA", "AIza", "nvapi-",      "dckr_pat_", "pypi-",    "eyJ"};
    size_t longest = 0;
    for (size_t at = 0; at < size && longest < RANDOM_PART; at += longest + 1)
        longest = strspn(word + at, ALPHANUMERIC);
    for (size_t i = 0; i < COUNT_OF(starts) && longest >= RANDOM_PART; i++)
        if (text_starts_with(word, starts[i]))
            return true;
    return false;
}

/* Names and versions seldom go back and forth between letters and digits. */
static bool word_looks_random(const char *word, size_t size)
{
    size_t turns = 0;
    for (size_t i = 1; i < size; i++)
        turns += strchr(DIGITS, word[i - 1]) && !strchr(DIGITS "_-", word[i]);
    return size >= RANDOM_PART && turns >= 3;
}

/* Only the start of `value` is read. */
static bool variable_is_harmless(const char *name, size_t size, const char *value)
{
    static const char *const families[] = {
        "NCCL_", "TORCH_NCCL_", "OFI_NCCL_", "MPI_", "OMPI_", "OPAL_",    "PMIX_", "PRTE_", "UCX_",
        "UCC_",  "HCOLL_",      "SHARP_",    "FI_",  "CUDA_", "NVSHMEM_", "OMP_",  "GLOO_"};
    if (name_looks_secret(name, size))
        return false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strncasecmp(name, families[i], strlen(families[i])) == 0)
            return true;
    if (is_any(name, size,
               LIST("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "NVIDIA_VISIBLE_DEVICES",
                    "NVIDIA_DRIVER_CAPABILITIES")))
        return true;
    /* A key in base64 can start with a slash too, so the name must agree. */
    value += strspn(value, "'\"\\");
    return *value && strchr("/~.$", *value) &&
           ends_in_any(name, size, LIST("PATH", "HOME", "DIR", "_ROOT", "_PREFIX", "_FILE"));
}

#define SPACE " \t\r\n"

enum reading {
    READ_TEXT,    /* only what looks secret is masked */
    READ_COMMAND, /* so is the value of every variable that is not known to be harmless */
    READ_OPTIONS, /* the same, among words that were joined without quotes */
};

static bool follows(const char *text, const char *at, const char *ending)
{
    return word_ends_in(text, (size_t)(at - text), ending);
}

/* Where the quoted text that `inside` is in closes, or its line ends. */
static const char *closing_quote(const char *inside, char quote)
{
    while (*inside && *inside != '\n') {
        if (quote == '\'' && text_starts_with(inside, "'\\''"))
            inside += 4;
        else if (*inside == quote)
            break;
        else
            inside += quote == '"' && *inside == '\\' && inside[1] ? 2 : 1;
    }
    return inside;
}

static const char *word_end(const char *word)
{
    const char *at = word;
    while (*at && !strchr(SPACE, *at)) {
        if (*at == '\'' || *at == '"') {
            const char *closing = closing_quote(at + 1, *at);
            if (*closing != *at && at > word)
                break;
            at = *closing == *at ? closing + 1 : closing;
        } else {
            at += *at == '\\' && at[1] ? 2 : 1;
        }
    }
    return at;
}

struct range {
    const char *start; /* NULL: there is none */
    const char *end;
};

/* The quote that opens the word which `at` is in, or 0. */
static char opening_quote(const char *text, const char *at)
{
    const char *start = at;
    while (start > text && !strchr(SPACE "'\"", start[-1]))
        start--;
    if (start == text || strchr(SPACE, start[-1]))
        return 0;
    if (start == at || start - 1 == text || strchr(SPACE, start[-2]))
        return start[-1];
    return 0;
}

/* The earlier of `end` and the first `sign` after `at`. */
static const char *cut_at(const char *at, const char *end, const char *sign)
{
    const char *found = memmem(at, (size_t)(end - at), sign, strlen(sign));
    return found ? found : end;
}

static struct range assigned_value(const char *text, const char *name, const char *value,
                                   enum reading reading)
{
    const char *line_end = strchrnul(value, '\n');
    if (follows(text, name, "export ")) { /* maybe in a script that is itself quoted */
        const char *end = cut_at(value, cut_at(value, line_end, " && exec "), " && export ");
        if (end == line_end && text_starts_with(value, "'\\''"))
            end = cut_at(value, line_end, " && ");
        if (end < line_end)
            return (struct range){value, end};
    }
    if (reading == READ_OPTIONS)
        return (struct range){value, cut_at(value, line_end, " -")};
    char quote = opening_quote(text, name);
    return (struct range){value, quote ? closing_quote(value, quote) : word_end(value)};
}

/* NAME= at the start of a word, in a list, or joined to -x or -e; but not --map-by node:PE=4. */
static bool sets_unknown_variable(const char *text, const char *name, size_t size)
{
    if (name[size] != '=' || (name > text && !strchr(SPACE "'\"=;,(", name[-1])))
        return false;
    if (*name == '-' && (name[1] == 'x' || name[1] == 'e') && name[2] >= 'A' && name[2] <= 'Z') {
        name += 2;
        size -= 2;
    }
    return *name != '-' && !variable_is_harmless(name, size, name + size + 1);
}

/* The secret that the name at `name`, in `text`, introduces. */
static struct range value_after(const char *text, const char *name, size_t size,
                                enum reading reading)
{
    static const char *const joints[] = {"\": ", "': ", "\":", " set by environment to "};
    const char *after = name + size;
    if (*after == ' ' &&
        ((size == 6 && text_starts_with(name, "Bearer")) || follows(text, name, "Authorization: ")))
        return (struct range){after + 1, after + 1 + strcspn(after + 1, SPACE "'\"")};
    if (reading != READ_TEXT && sets_unknown_variable(text, name, size))
        return assigned_value(text, name, after + 1, reading);
    if (!name_looks_secret(name, size))
        return (struct range){0};
    if (*after == '=')
        return assigned_value(text, name, after + 1, reading);
    for (size_t i = 0; i < COUNT_OF(joints); i++)
        if (text_starts_with(after, joints[i]))
            return (struct range){after + strlen(joints[i]), word_end(after + strlen(joints[i]))};
    bool is_variable = strspn(name, CAPITALS DIGITS "_") == size;
    bool is_header = text_starts_with(name, "X-");
    if ((is_variable && text_starts_with(after, " = ")) ||
        (is_header && text_starts_with(after, ": "))) {
        const char *value = after + strspn(after, " =:");
        return (struct range){value, word_end(value)};
    }
    bool is_option = *name == '-' || follows(text, name, "mca ");
    if (is_option && *after == ' ' && after[1] != '-')
        return (struct range){after + 1, word_end(after + 1)};
    return (struct range){0};
}

/* `authority` follows "://". A password may hold an @, so the last one ends it. */
static struct range url_credentials(const char *text, const char *authority)
{
    size_t size = strcspn(authority, SPACE "/");
    const char *colon = memchr(authority, ':', size);
    const char *at_sign = memrchr(authority, '@', size);
    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!at_sign && colon && *authority != '[' &&
        colon + 1 + strspn(colon + 1, DIGITS) < authority + size)
        at_sign = memchr(authority, '@', strcspn(authority, SPACE));
    if (!at_sign)
        return (struct range){0};
    if (!colon || colon > at_sign)
        return follows(text, authority, "ssh://") ? (struct range){0}
                                                  : (struct range){authority, at_sign};
    bool user_is_token = colon + 1 == at_sign || colon - authority >= RANDOM_PART;
    return (struct range){user_is_token ? authority : colon + 1, at_sign};
}

/* Whoever knows a webhook's path can post to it. */
static struct range url_path(const char *authority)
{
    const char *end = authority + strcspn(authority, SPACE "'\"");
    const char *slash = memchr(authority, '/', (size_t)(end - authority));
    if (!slash || slash == authority)
        return (struct range){0};
    bool is_secret = cut_at(authority, end, "hook") < end;
    for (const char *at = slash; at < end && !is_secret; at += strspn(at, NAME_CHARACTERS) + 1)
        is_secret = word_looks_random(at, strspn(at, NAME_CHARACTERS));
    return is_secret ? (struct range){slash + 1, end} : (struct range){0};
}

static struct range private_key(const char *at)
{
    const char *body = strstr(at, "PRIVATE KEY-----");
    if (!body || body > strchrnul(at, '\n'))
        return (struct range){0};
    body += strlen("PRIVATE KEY-----");
    return (struct range){body, cut_at(body, strchr(body, '\0'), "-----END")};
}

static char *mask(const char *text, enum reading reading)
{
    struct buffer masked = {0};
    struct range path = {0}; /* of the URL that `at` is in */
    for (const char *at = text; *at;) {
        size_t size = strspn(at, NAME_CHARACTERS);
        struct range secret = {0};
        if (at == path.start) {
            secret = path;
        } else if (text_starts_with(at, "-----BEGIN ")) {
            secret = private_key(at);
        } else if (size && word_is_token(at, size)) {
            secret = (struct range){
                at, at + strspn(at, *at == 'e' ? NAME_CHARACTERS "." : NAME_CHARACTERS)};
        } else if (size) {
            secret = value_after(text, at, size, reading);
        } else if (text_starts_with(at, "://")) {
            secret = url_credentials(text, at + 3);
            path = url_path(secret.start ? secret.end : at + 3);
        }
        bool is_found = secret.start && secret.end > secret.start;
        size = is_found ? (size_t)(secret.start - at) : size ? size : 1;
        buffer_append(&masked, at, size);
        buffer_append_text(&masked, is_found ? SECRET_MASK : "");
        at = is_found ? secret.end : at + size;
    }
    return buffer_take(&masked);
}

char *secret_mask_text(const char *text)
{
    return mask(text, READ_TEXT);
}

char *secret_mask_value(const char *name, const char *value)
{
    return *value && name_looks_secret(name, strlen(name)) ? xstrdup(SECRET_MASK)
                                                           : mask(value, READ_TEXT);
}

char *secret_withhold_value(const char *name, const char *value)
{
    return *value && !variable_is_harmless(name, strlen(name), value) ? xstrdup(SECRET_MASK)
                                                                      : mask(value, READ_OPTIONS);
}

char *secret_withhold_command(const char *line)
{
    return mask(line, READ_COMMAND);
}

char *secret_withhold_options(const char *joined)
{
    return mask(joined, READ_OPTIONS);
}

struct string_list secret_mask_words(const struct string_list *words,
                                     char *(*mask_value)(const char *name, const char *value))
{
    struct string_list masked = {0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        bool is_value =
            i > 0 && *word != '-' && !strchr(words->items[i - 1], '=') &&
            (*words->items[i - 1] == '-' || (i > 1 && text_ends_with(words->items[i - 2], "mca")));
        size_t start = text_starts_with(word, "--env=") ? strlen("--env=") : 0;
        size_t size = strspn(word + start, NAME_CHARACTERS);
        if (is_value && name_looks_secret(words->items[i - 1], strlen(words->items[i - 1]))) {
            string_list_add(&masked, SECRET_MASK);
        } else if (size && word[start + size] == '=') {
            AUTO_FREE char *name = xstrndup(word + start, size);
            AUTO_FREE char *value =
                (*name == '-' ? secret_mask_value : mask_value)(name, word + start + size + 1);
            string_list_addf(&masked, "%.*s=%s", (int)(start + size), word, value);
        } else {
            string_list_adopt(&masked, secret_mask_text(word));
        }
    }
    return masked;
}
