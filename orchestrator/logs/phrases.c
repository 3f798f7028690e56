#include "phrases.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

enum {
    KEY_SIZE = 4,
    BUCKET_BITS = 14,
};

struct phrase {
    const char *text;
    size_t plain_size; /* up to its first `*` or word */
    size_t tag;
    uint16_t next;     /* in its bucket */
    uint64_t tried_in; /* the search */
};

/* Phrases hang in buckets by their first characters. Links count from 1. */
struct phrases {
    struct phrase *items;
    size_t count;
    uint64_t search;
    uint16_t buckets[1 << BUCKET_BITS];
};

static size_t bucket_of(const char *text)
{
    uint32_t key;
    memcpy(&key, text, KEY_SIZE);
    return (uint32_t)(key * 2654435761U) >> (32 - BUCKET_BITS);
}

struct phrases *phrases_create(void)
{
    return xcalloc(1, sizeof(struct phrases));
}

void phrases_destroy(struct phrases *phrases)
{
    free(phrases->items);
    free(phrases);
}

void phrases_add(struct phrases *phrases, const char *phrase, size_t tag)
{
    uint16_t *bucket = &phrases->buckets[bucket_of(phrase)];
    *APPEND(phrases->items, phrases->count) =
        (struct phrase){phrase, strcspn(phrase, "*{"), tag, *bucket, 0};
    *bucket = (uint16_t)phrases->count;
}

/* Returns the end of the word, which leaves out a sentence's punctuation; NULL if there is none. */
static const char *take_word(const char *name, const char *text, struct phrase_match *match)
{
    static const char *const names[] = {"{host}", "{peer}", "{rank}", "{id}", "{value}"};
    size_t size = 0;
    while (size < WORD_SIZE &&
           (isalnum((unsigned char)text[size]) || !strchr(" \t,;<>'\"`*\\()[]", text[size])))
        size++;
    while (size && (text[size - 1] == '.' || text[size - 1] == ':'))
        size--;
    if (size == 0 || size == WORD_SIZE)
        return NULL;
    for (size_t i = 0; i < CAPTURE_COUNT; i++) {
        if (name[1] == names[i][1]) {
            memcpy(match->words[i], text, size);
            match->words[i][size] = '\0';
        }
    }
    return text + size;
}

/* Matches up to the phrase's next `*`, exactly at `text`. Returns the end, or NULL. */
static const char *match_part(const char *phrase, const char *text, struct phrase_match *match)
{
    for (; text && *phrase && *phrase != '*'; phrase++) {
        if (*phrase == '{') {
            text = take_word(phrase, text, match);
            phrase = strchr(phrase, '}');
        } else if (*text++ != *phrase) {
            return NULL;
        }
    }
    return text;
}

static bool find_part(const char *phrase, const char *text, struct phrase_match *match)
{
    for (; (text = strchr(text, *phrase)); text++) {
        match->start = text;
        match->end = match_part(phrase, text, match);
        if (match->end)
            return true;
    }
    return false;
}

bool phrase_find(const char *phrase, const char *text, struct phrase_match *match)
{
    struct phrase_match found = *match;
    if (!find_part(phrase, text, &found))
        return false;
    const char *start = found.start;
    while ((phrase = strchr(phrase, '*')))
        if (!find_part(++phrase, found.end, &found))
            return false;
    *match = found;
    match->start = start;
    return true;
}

/* The next place before `end` where a phrase may start, or `end`. Most of the time goes here. */
static const char *next_start(const struct phrases *phrases, const char *at, const char *end)
{
    const uint16_t *buckets = phrases->buckets;
    while (end - at >= 4 && !(buckets[bucket_of(at)] | buckets[bucket_of(at + 1)] |
                              buckets[bucket_of(at + 2)] | buckets[bucket_of(at + 3)]))
        at += 4;
    while (at < end && !buckets[bucket_of(at)])
        at++;
    return at;
}

/* The phrase's plain start is at `at`. A match is large, so a plain phrase fills it in place. */
static bool try_phrase(const struct phrase *phrase, const char *at, struct phrase_match *match)
{
    if (phrase->text[phrase->plain_size]) {
        struct phrase_match found = {.tag = phrase->tag};
        bool is_found = phrase_find(phrase->text, at, &found);
        if (is_found)
            *match = found;
        return is_found;
    }
    match->tag = phrase->tag;
    match->start = at;
    match->end = at + phrase->plain_size;
    for (size_t i = 0; i < CAPTURE_COUNT; i++)
        *match->words[i] = '\0';
    return true;
}

bool phrases_find(struct phrases *phrases, const char *text, struct phrase_match *match)
{
    size_t best = SIZE_MAX;
    size_t size = strlen(text);
    const char *end = text + (size < KEY_SIZE ? 0 : size - KEY_SIZE + 1);
    phrases->search++;
    for (const char *at = text; (at = next_start(phrases, at, end)) < end; at++) {
        for (size_t link = phrases->buckets[bucket_of(at)]; link;) {
            struct phrase *phrase = &phrases->items[link - 1];
            /* One try covers the rest of the line, which keeps a repetitive line cheap. */
            if (link < best && phrase->tried_in != phrases->search &&
                memcmp(phrase->text, at, KEY_SIZE) == 0 &&
                strncmp(phrase->text, at, phrase->plain_size) == 0) {
                phrase->tried_in = phrases->search;
                best = try_phrase(phrase, at, match) ? link : best;
            }
            link = phrase->next;
        }
    }
    return best != SIZE_MAX;
}
