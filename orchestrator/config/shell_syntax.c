#include "shell_syntax.h"

#include <ctype.h>
#include <string.h>

#include "common/template.h"
#include "common/text.h"
#include "line.h"
#include "message.h"
#include "names.h"

#define COMMAND_SEPARATORS BLANKS ",;&"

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
        if (exported || (style != STYLE_INI && isblank((unsigned char)next[-1])) ||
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

int shell_syntax_refuse(const char *name, const char *value, enum assignment_style style,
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
    if (is_nccl && style != STYLE_INI && has_more_words(value))
        return error_set(
            error, "more words follow the value of %s; remove them, or put the value in quotes",
            QUOTED(name));
    bool expects_shell =
        style == STYLE_EXPORT || (is_nccl && style == STYLE_SHELL) || text_ends_with(name, "PATH");
    const char *feature = expects_shell ? find_shell_feature(value) : NULL;
    if (feature)
        return error_set(error, "the value of %s holds %s, or put the value in single quotes",
                         QUOTED(name), feature);
    return 0;
}
