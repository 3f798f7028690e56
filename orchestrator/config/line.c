#include "line.h"

#include <ctype.h>
#include <string.h>

#include "common/template.h"
#include "common/text.h"
#include "encoding.h"
#include "message.h"
#include "names.h"

#define COMMAND_SEPARATORS BLANKS ",;&"

static bool is_comment_mark(char character)
{
    return character == ';' || character == '#';
}

/* "key = value", or "key: value", which "host:22" is not. */
static bool is_assignment(const char *text)
{
    const char *mark = text + strcspn(text, "=:;#");
    size_t size = variable_name_length(text);
    return *mark == '=' ||
           (*mark == ':' && size && mark == text + size + strspn(text + size, BLANKS) &&
            (!mark[1] || isblank((unsigned char)mark[1])));
}

enum line_kind line_classify(const char *text)
{
    if (!*text || is_comment_mark(*text))
        return LINE_BLANK;
    if (*text == '[') {
        bool starts_host =
            isdigit((unsigned char)text[1]) || text[1 + strspn(text + 1, HEX_DIGITS)] == ':';
        return starts_host ? LINE_OTHER : LINE_HEADER;
    }
    return is_assignment(text) ? LINE_ASSIGNMENT : LINE_OTHER;
}

int line_split_header(char *text, char **word, char **label, struct error *error)
{
    char *close = text + 1;
    for (int depth = 1; *close; close++) {
        depth += (*close == '[') - (*close == ']');
        if (depth == 0)
            break;
    }
    if (!*close)
        return error_set(error, "the section's header lacks a closing \"]\"");
    const char *rest = text_trim(close + 1);
    if (*rest && !is_comment_mark(*rest))
        return error_set(error, "text follows the section's header; give it a line of its own");
    *close = '\0';
    if (line_check_characters(text, error) < 0)
        return -1;
    *word = text_trim(text + 1);
    char *end = *word + strcspn(*word, BLANKS);
    *label = line_drop_quotes(text_trim(end));
    *end = '\0';
    return 0;
}

char *line_after_word(const char *text, const char *word)
{
    size_t size = strlen(word);
    if (strncasecmp(text, word, size) != 0 || !isblank((unsigned char)text[size]))
        return NULL;
    return (char *)text + size + strspn(text + size, BLANKS);
}

/* The quote that closes the one at `open`, or NULL. */
static char *find_closing_quote(char *open, bool escapes)
{
    for (char *next = open + 1; *next; next++) {
        if (*next == *open)
            return next;
        if (escapes && *open == '"' && *next == '\\' && next[1])
            next++;
    }
    return NULL;
}

char *line_drop_comment(char *text, bool escapes)
{
    for (char *next = text; *next; next++) {
        bool after_letter = next > text && isalnum((unsigned char)next[-1]);
        bool is_apostrophe = *next == '\'' && after_letter && !escapes;
        if (escapes && *next == '\\' && next[1]) {
            next++;
        } else if ((*next == '"' || *next == '\'') && !is_apostrophe) {
            char *close = find_closing_quote(next, escapes);
            next = close ? close : next;
        } else if (isblank((unsigned char)*next) && is_comment_mark(next[1])) {
            *next = '\0';
            break;
        }
    }
    return text_trim(text);
}

char *line_drop_quotes(char *text)
{
    char *close = *text == '"' || *text == '\'' ? find_closing_quote(text, false) : NULL;
    if (!close || close[1])
        return text;
    *close = '\0';
    return text + 1;
}

int line_check_characters(const char *text, struct error *error)
{
    if (!encoding_is_utf8(text))
        return error_set(error, "this line is not UTF-8 text; save the file as UTF-8");
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return error_set(error, "this line holds the control character 0x%02x; remove it",
                             (unsigned)*text);
    return 0;
}

int line_split_words(const char *text, struct string_list *words, struct error *error)
{
    while (*(text += strspn(text, BLANKS))) {
        AUTO(buffer) word = {0};
        char quote = '\0';
        for (; *text && (quote || !isblank((unsigned char)*text)); text++) {
            if (*text == quote) {
                quote = '\0';
            } else if (!quote && (*text == '"' || *text == '\'')) {
                quote = *text;
            } else if (*text != '\\' || quote == '\'' || (quote && !strchr("\"\\$`", text[1]))) {
                buffer_append_char(&word, *text);
            } else if (text[1]) {
                buffer_append_char(&word, *++text);
            } else {
                return error_set(error, "the line ends in a backslash; put all the words on it");
            }
        }
        string_list_adopt(words, buffer_take(&word));
        if (quote)
            return error_set(error, "the quote %c is never closed; close it, or write \\%c", quote,
                             quote);
    }
    return 0;
}

/* The length of NAME if `text` starts with "NAME =", and else 0. */
static size_t assigned_name_length(const char *text)
{
    size_t size = variable_name_length(text);
    return text[size + strspn(text + size, BLANKS)] == '=' ? size : 0;
}

/*
 * A shell starts another variable after any blank. Elsewhere a value may well hold "NAME=": in
 * options ("-j8 V=1"), in a list of pairs ("UID=a;PWD=b") and in a sentence.
 */
static const char *find_second_variable(const char *value, enum assignment_style style)
{
    bool may_hold_pairs = *value == '-' || assigned_name_length(value);
    const char *next = value;
    for (size_t word = 1; *next; word++) {
        while (*next && !strchr(COMMAND_SEPARATORS, *next)) {
            const char *close = *next == '"' || *next == '\'' ? strchr(next + 1, *next) : NULL;
            next = (close ? close : next) + 1;
        }
        next += strspn(next, COMMAND_SEPARATORS);
        const char *exported = line_after_word(next, "export");
        const char *name = exported ? exported : next;
        size_t size = assigned_name_length(name);
        if (!size)
            continue;
        bool is_in_capitals = strspn(name, CAPITALS DIGITS "_") == size;
        if (exported || (style != ASSIGNED_AS_INI && isblank((unsigned char)next[-1])) ||
            (is_in_capitals && !may_hold_pairs && (word == 1 || text_starts_with(name, "NCCL_"))))
            return name;
    }
    return NULL;
}

/* What a shell would work out at `next`, with the fix; or NULL. */
static const char *shell_feature_at(const char *value, const char *next)
{
    bool starts_path = next == value || next[-1] == ':' || (next == value + 1 && *value == '"');
    if (*next == '`' || text_starts_with(next, "$("))
        return "a command, which is not run here; write its output";
    if (text_starts_with(next, "${") && next[2 + variable_name_length(next + 2)] != '}')
        return "a form of ${...} that is not expanded here; write $NAME or ${NAME}";
    if (starts_path && text_starts_with(next, "~/"))
        return "\"~\", which is not expanded here; write $HOME";
    if (starts_path && *next == '"' && strchr(next + 1, '"') &&
        (next > value || strchr(next + 1, '"')[1]))
        return "quotes that would stay in it; remove them";
    return NULL;
}

static const char *find_shell_feature(const char *value)
{
    if (*value == '\'' && text_ends_with(value, "'"))
        return NULL;
    for (const char *next = value; *next; next += text_starts_with(next, "$$") ? 2 : 1) {
        const char *feature = shell_feature_at(value, next);
        if (feature)
            return feature;
    }
    return NULL;
}

/* As in "NCCL_DEBUG=INFO python train.py". Only NCCL's paths and lists can hold a blank. */
static bool has_more_words(const char *value)
{
    size_t size = strcspn(value, BLANKS ",;/$\"'");
    return isblank((unsigned char)value[size]);
}

int line_refuse_shell_syntax(const char *name, const char *value, enum assignment_style style,
                             struct error *error)
{
    /* No message quotes the value: it may be a secret. */
    bool is_nccl = text_starts_with(name, "NCCL_");
    bool is_left_empty = is_nccl && text_starts_with(value, "NCCL_") && assigned_name_length(value);
    const char *second = is_left_empty ? value : find_second_variable(value, style);
    if (second) {
        AUTO_FREE char *other = xstrndup(second, variable_name_length(second));
        return error_set(error,
                         "this line sets several variables, %s and %s; give each a line of its "
                         "own, or put the value in quotes",
                         QUOTED(name), QUOTED(other));
    }
    if (text_ends_with(value, " \\") ||
        (is_nccl && (text_ends_with(value, ";") || text_ends_with(value, "\\"))))
        return error_set(error,
                         "the value of %s ends in \"%c\"; remove that, or put the value in quotes",
                         QUOTED(name), value[strlen(value) - 1]);
    if (is_nccl && style != ASSIGNED_AS_INI && has_more_words(value))
        return error_set(
            error, "more words follow the value of %s; remove them, or put the value in quotes",
            QUOTED(name));
    bool expects_shell = style == ASSIGNED_AS_EXPORT || (is_nccl && style == ASSIGNED_AS_SHELL) ||
                         text_ends_with(name, "PATH");
    const char *feature = expects_shell ? find_shell_feature(value) : NULL;
    if (feature)
        return error_set(error, "the value of %s holds %s, or put the value in single quotes",
                         QUOTED(name), feature);
    return 0;
}
