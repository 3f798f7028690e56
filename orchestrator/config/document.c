/*
 * inih splits keys from values, skips comments and joins continued lines. It would also cut a long
 * line, a long header and a quoted " ;", all without an error. So its reader holds back the end of
 * such a line, which the handler puts on again, and reads headers itself.
 */
#include "document.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/name_table.h"
#include "common/template.h"
#include "common/text.h"
#include "line.h"
#include "message.h"
#include "names.h"

enum {
    MAX_SECTIONS = 10000,
    MAX_KEY_SIZE = INI_MAX_LINE - sizeof("  "),
    MAX_VARIABLE_SIZE = 131071, /* of "NAME=value": Linux starts no program with a longer one */
};

struct parser {
    struct document *document;
    struct error *error;
    bool failed;

    char *rest;
    int line;
    const char *held_back; /* the part of this line that inih has not seen */
    bool is_continued;     /* this line goes on with a host list */
    bool has_shell_form;   /* no blank follows its "=" */

    struct section *section;
    struct name_table labels;    /* "KIND NAME" to its line */
    struct name_table variables; /* of this section, to their lines */

    struct setting *list; /* a host list that the next line may continue */
    struct buffer list_text;
    int list_last_line;
    bool list_is_unfinished;
};

const struct setting *section_find(const struct section *section, const char *key)
{
    for (size_t i = 0; i < section->setting_count; i++)
        if (strcmp(section->settings[i].key, key) == 0)
            return &section->settings[i];
    return NULL;
}

static void close_list(struct parser *parser)
{
    if (parser->list)
        parser->list->value = buffer_take(&parser->list_text);
    parser->list = NULL;
}

static void extend_list(struct parser *parser, char *text)
{
    /* A list starts where its text does, so "@FILE" and "slurm" may follow the key's line. */
    if (!parser->list_text.size)
        parser->list->line = parser->list_last_line = parser->line;
    for (; parser->list_last_line < parser->line; parser->list_last_line++)
        buffer_append_char(&parser->list_text, '\n');
    bool has_backslash = text_ends_with(text, "\\");
    parser->list_is_unfinished = has_backslash || text_ends_with(text, ",") || !*text;
    buffer_append(&parser->list_text, text, strlen(text) - has_backslash);
}

static int claim_label(struct parser *parser, enum section_kind kind, const char *label)
{
    enum name_kind name_kind = kind == SECTION_GROUP ? NAME_GROUP
                               : kind == SECTION_RUN ? NAME_RUN
                                                     : NAME_ARTIFACT;
    if (!*label)
        return error_set(parser->error, "this section needs a name; write [%s NAME]",
                         section_names[kind]);
    if (name_check(name_kind, label, parser->error) < 0)
        return -1;
    AUTO_FREE char *title = xformat("%s %s", section_names[kind], label);
    size_t line = (size_t)parser->line;
    if (!name_table_add(&parser->labels, title, &line))
        return error_set(parser->error, "[%s] is repeated from line %zu; rename or merge them",
                         title, line);
    return 0;
}

static int open_section(struct parser *parser, char *header)
{
    struct document *document = parser->document;
    char *word;
    char *written_label;
    if (line_split_header(header, &word, &written_label, parser->error) < 0)
        return -1;
    int kind = schema_section(word, parser->error);
    if (kind < 0)
        return -1;
    const char *label = kind == SECTION_RUN && !*written_label ? "default" : written_label;
    name_table_release(&parser->variables, NULL);

    if (kind < SINGLE_SECTION_COUNT) {
        if (*label)
            return error_set(parser->error, "this section takes no name; write [%s]",
                             section_names[kind]);
        parser->section = &document->sections[kind];
        if (!parser->section->line)
            parser->section->line = parser->line;
        return 0;
    }
    if (document->section_count == SINGLE_SECTION_COUNT + MAX_SECTIONS)
        return error_set(parser->error, "too many sections; the limit is %d", MAX_SECTIONS);
    if (kind != SECTION_ENV && claim_label(parser, (enum section_kind)kind, label) < 0)
        return -1;
    parser->section = APPEND(document->sections, document->section_count);
    *parser->section = (struct section){
        .kind = (enum section_kind)kind, .label = xstrdup(label), .line = parser->line};
    return 0;
}

static struct setting *add_setting(struct parser *parser, const char *key, const char *value)
{
    struct setting *setting = APPEND(parser->section->settings, parser->section->setting_count);
    *setting = (struct setting){xstrdup(key), xstrdup_optional(value), parser->line};
    return setting;
}

static char *clean_value(char *value, struct error *error)
{
    if (line_check_characters(value, error) < 0)
        return NULL;
    if (text_starts_with(value, "\u201c") || text_starts_with(value, "\u2018")) {
        error_format(error, "the value starts with a typographic quote; use \" or ' instead");
        return NULL;
    }
    return line_drop_quotes(value);
}

/* A NULL `value` unsets it. */
static int record_variable(struct parser *parser, const char *name, const char *value)
{
    if (!*name || name[variable_name_length(name)])
        return error_set(parser->error,
                         "%s is not a variable's name; use letters, digits and \"_\", and no digit "
                         "first",
                         QUOTED(name));
    size_t line = (size_t)parser->line;
    if (!name_table_add(&parser->variables, name, &line))
        return error_set(parser->error,
                         "%s is repeated from line %zu; keep one, or start another [env] section",
                         QUOTED(name), line);
    add_setting(parser, name, value);
    return 0;
}

static int add_variable(struct parser *parser, const char *name, char *value, bool is_exported)
{
    enum assignment_style style = is_exported              ? ASSIGNED_AS_EXPORT
                                  : parser->has_shell_form ? ASSIGNED_AS_SHELL
                                                           : ASSIGNED_AS_INI;
    value = line_drop_comment(value, false);
    if (is_exported && text_ends_with(value, ";"))
        value[strlen(value) - 1] = '\0';
    if (strlen(name) + 1 + strlen(value) > MAX_VARIABLE_SIZE)
        return error_set(parser->error, "the variable %s is too long; the limit is %d bytes",
                         QUOTED(name), MAX_VARIABLE_SIZE);
    if (line_check_characters(value, parser->error) < 0 ||
        line_refuse_shell_syntax(name, value, style, parser->error) < 0)
        return -1;
    value = clean_value(value, parser->error);
    return value ? record_variable(parser, name, value) : -1;
}

static int unset_variable(struct parser *parser, char *name)
{
    name = line_drop_comment(name, false);
    return line_check_characters(name, parser->error) < 0 ? -1
                                                          : record_variable(parser, name, NULL);
}

static int add_assignment(struct parser *parser, const char *name, char *value)
{
    const char *exported = line_after_word(name, "export");
    name = exported ? exported : name;
    if (line_check_characters(name, parser->error) < 0)
        return -1;
    if (!parser->section)
        return error_set(parser->error, "%s comes before any section; put [%s] above it",
                         QUOTED(name), exported ? "env" : "cluster");
    enum section_kind kind = parser->section->kind;
    if (kind == SECTION_ENV)
        return add_variable(parser, name, value, exported);
    if (exported)
        return error_set(parser->error, "the variable %s is in [%s]; it belongs in [env]",
                         QUOTED(name), section_names[kind]);

    const char *key = schema_key(kind, name);
    if (!key)
        return schema_refuse_key(kind, name, parser->error);
    const struct setting *earlier = section_find(parser->section, key);
    if (earlier)
        return error_set(parser->error, "\"%s\" is repeated from line %d; keep one", key,
                         earlier->line);
    value = strcmp(key, "build") == 0 ? text_trim(value)
                                      : line_drop_comment(value, strcmp(key, "args") == 0);
    value = clean_value(value, parser->error);
    if (!value)
        return -1;

    if (strcmp(key, "hosts") == 0 && kind != SECTION_LAB) {
        parser->list = add_setting(parser, key, NULL);
        extend_list(parser, value);
    } else if (*value || strcmp(key, "args") == 0) {
        add_setting(parser, key, value);
    } else {
        return error_set(parser->error, "\"%s\" has no value; give one, or remove the line", key);
    }
    return 0;
}

static int continue_list(struct parser *parser, char *text)
{
    text = clean_value(line_drop_comment(text, false), parser->error);
    if (!text)
        return -1;
    /* "user ubuntu" has lost its "="; it is not two more hosts. */
    size_t size = strcspn(text, BLANKS);
    AUTO_FREE char *first_word = xstrndup(text, size);
    const char *key = text[size] ? schema_key(parser->section->kind, first_word) : NULL;
    if (key)
        return error_set(parser->error,
                         "\"%s\" lacks its \"=\"; if it is a host, put a comma after it", key);
    extend_list(parser, text);
    return 0;
}

static int refuse_line(struct parser *parser, char *text)
{
    if (line_check_characters(line_drop_comment(text, false), parser->error) < 0)
        return -1;
    /* The line is not quoted: it could be a pasted password. */
    return error_set(parser->error, "expected \"key = value\", a [section] or a comment%s",
                     parser->list ? "; indent a line that continues a host list" : "");
}

/* Reads the lines that are not INI as inih knows it. Returns 1 if inih is to read this one. */
static int sort_line(struct parser *parser, char *text, bool is_indented)
{
    enum line_kind kind = line_classify(text);
    parser->is_continued =
        kind == LINE_OTHER && parser->list && (is_indented || parser->list_is_unfinished);
    if (kind == LINE_BLANK || parser->is_continued)
        return 1;
    if (kind == LINE_OTHER) {
        bool is_in_env = parser->section && parser->section->kind == SECTION_ENV;
        char *unset = is_in_env ? line_after_word(text, "unset") : NULL;
        return unset ? unset_variable(parser, unset) : refuse_line(parser, text);
    }
    close_list(parser);
    if (kind == LINE_HEADER)
        return open_section(parser, text);
    parser->has_shell_form = !strchr(BLANKS, text[strcspn(text, "=:") + 1]);
    return 1;
}

/* How much of `text` inih leaves whole: up to a possible comment, and with no blank at the end. */
static size_t safe_size(const char *text, size_t limit)
{
    size_t size = 0;
    while (size < limit && text[size] &&
           !(size && strchr(";#", text[size]) && isspace((unsigned char)text[size - 1])))
        size++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return size;
}

static char *read_line(char *out, int capacity, void *context)
{
    struct parser *parser = context;
    if (parser->failed || !parser->rest)
        return NULL;
    char *whole = strsep(&parser->rest, "\n");
    char *text = text_trim(whole);
    parser->line++;
    int is_for_inih = sort_line(parser, text, text > whole);
    parser->failed = is_for_inih < 0;
    /* Indentation is what continues a value. Some versions take a full buffer for half a line. */
    size_t size = is_for_inih > 0 ? safe_size(text, (size_t)capacity - sizeof("  ")) : 0;
    snprintf(out, (size_t)capacity, "%s%.*s", parser->is_continued ? " " : "", (int)size, text);
    parser->held_back = text + size;
    return parser->failed ? NULL : out;
}

static int handle_pair(void *context, UNUSED const char *section, const char *key,
                       const char *start)
{
    struct parser *parser = context;
    AUTO_FREE char *value = xformat("%s%s", start, parser->held_back);
    parser->failed = (parser->is_continued ? continue_list(parser, value)
                                           : add_assignment(parser, key, value)) < 0;
    return !parser->failed;
}

int document_parse(char *text, struct document *document, struct error *error)
{
    struct parser parser = {
        .document = document, .error = error, .rest = text, .labels.ignores_case = true};
    for (int kind = 0; kind < SINGLE_SECTION_COUNT; kind++)
        *APPEND(document->sections, document->section_count) =
            (struct section){.kind = (enum section_kind)kind, .label = xstrdup("")};

    int status = ini_parse_stream(read_line, &parser, handle_pair, &parser);
    close_list(&parser);
    name_table_release(&parser.labels, NULL);
    name_table_release(&parser.variables, NULL);
    if (status > 0 && !(parser.failed && status == parser.line))
        return error_at(error, status, "the key is too long; its \"=\" must be within %d bytes",
                        MAX_KEY_SIZE);
    if (parser.failed)
        return error_locate(error, parser.line);
    if (status < 0)
        return error_at(error, 1, "there is too little memory to read the file");
    if (!parser.section)
        return error_at(error, 1,
                        "the file is empty; it needs at least [cluster] and \"hosts = NAME...\"");
    return 0;
}

void document_release(struct document *document)
{
    for (size_t i = 0; i < document->section_count; i++) {
        struct section *section = &document->sections[i];
        for (size_t j = 0; j < section->setting_count; j++) {
            free(section->settings[j].key);
            free(section->settings[j].value);
        }
        free(section->settings);
        free(section->label);
    }
    free(document->sections);
    *document = (struct document){0};
}
