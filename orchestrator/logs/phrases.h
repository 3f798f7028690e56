/*
 * Finds any of many phrases in a line, in one pass. In a phrase, `*` is any text, and {host},
 * {peer}, {rank}, {id} and {value} each take one word. It starts with four plain characters or
 * more.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum capture {
    CAPTURE_HOST,
    CAPTURE_PEER,
    CAPTURE_RANK,
    CAPTURE_ID,
    CAPTURE_VALUE,
    CAPTURE_COUNT,
};

enum {
    WORD_SIZE = 128
};

struct phrase_match {
    size_t tag;
    const char *start;
    const char *end;
    char words[CAPTURE_COUNT][WORD_SIZE]; /* "" where the phrase has none */
};

struct phrases;

struct phrases *phrases_create(void);
void phrases_destroy(struct phrases *phrases);

/* `phrase` is a literal. */
void phrases_add(struct phrases *phrases, const char *phrase, size_t tag);

/* Of those that occur, the one that was added first. */
bool phrases_find(struct phrases *phrases, const char *text, struct phrase_match *match);

/* Looks for one phrase, and sets only the words that it names. */
bool phrase_find(const char *phrase, const char *text, struct phrase_match *match);
