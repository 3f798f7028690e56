#include "secret_names.h"

#include <string.h>
#include <strings.h>

#include "common/text.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

bool word_ends_in(const char *word, size_t size, const char *ending)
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

bool name_looks_secret(const char *name, size_t size)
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

bool word_is_token(const char *word, size_t size)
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
bool word_looks_random(const char *word, size_t size)
{
    size_t turns = 0;
    for (size_t i = 1; i < size; i++)
        turns += strchr(DIGITS, word[i - 1]) && !strchr(DIGITS "_-", word[i]);
    return size >= RANDOM_PART && turns >= 3;
}

bool variable_is_harmless(const char *name, size_t size, const char *value)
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
