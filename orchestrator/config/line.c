#include "line.h"

#include <ctype.h>
#include <string.h>

#include "common/template.h"
#include "common/text.h"
#include "encoding.h"
#include "message.h"
#include "names.h"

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
