/* Which names and words are taken for secrets, and which variables are known to hold none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz" CAPITALS DIGITS
#define NAME_CHARACTERS ALPHANUMERIC "_-"

enum {
    RANDOM_PART = 16 /* letters and digits in a row, which tell a token from a host's name */
};

/* In either case. */
bool word_ends_in(const char *word, size_t size, const char *ending);

/* A token of a well-known shape. */
bool word_is_token(const char *word, size_t size);
bool word_looks_random(const char *word, size_t size);

/* HF_TOKEN, PGPASSWORD, api-key, AccountKey; but not NCCL_IB_PKEY or TOKENIZERS_PARALLELISM. */
bool name_looks_secret(const char *name, size_t size);

/* Only the start of `value` is read. */
bool variable_is_harmless(const char *name, size_t size, const char *value);
