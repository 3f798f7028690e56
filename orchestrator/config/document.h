/* A cluster file as sections of known keys, none repeated. What the values mean comes later. */
#pragma once

#include "common/error.h"
#include "schema.h"

struct setting {
    char *key;   /* as the schema spells it, or a variable's name */
    char *value; /* without comment and quotes; a host list keeps its line breaks. NULL: unset */
    int line;
};

struct section {
    enum section_kind kind;
    char *label; /* what follows the kind in the header; may be empty */
    int line;    /* 0: not in the file */
    struct setting *settings;
    size_t setting_count;
};

struct document {
    /* First one for each single kind, at that index, even if absent; then the rest in order. */
    struct section *sections;
    size_t section_count;
};

/* Cuts up `text`. Release the document also after a failure. */
int document_parse(char *text, struct document *document, struct error *error);
void document_release(struct document *document);

/* NULL if the section does not set `key`. */
const struct setting *section_find(const struct section *section, const char *key);
