#include "escape.h"

#include <string.h>

#include "common/secrets.h"
#include "common/untrusted.h"

enum {
    MAX_TEXT = 256 * 1024 /* an mpirun line names every host */
};

static char *cleaned(const char *text)
{
    AUTO(buffer) printable = {0};
    size_t size = text ? strnlen(text, MAX_TEXT) : 0;
    untrusted_to_printable(&printable, text ? text : "", size);
    buffer_append_text(&printable, text && text[size] ? "..." : "");
    return secret_mask_text(buffer_text(&printable));
}

static void replace(struct buffer *out, const char *text, const char *special,
                    const char *const *replacements)
{
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            buffer_append_text(out, replacements[found - special]);
        else
            buffer_append_char(out, *text);
    }
}

/* For HTML and XML, in an element or a quoted attribute. */
static void escape_markup(struct buffer *out, const char *text)
{
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    AUTO_FREE char *clean = cleaned(text);
    /* XML forbids U+FFFE and U+FFFF, even escaped. */
    for (char *at = clean; (at = strstr(at, "\xef\xbf")); at += 2)
        if (at[2] == '\xbe' || at[2] == '\xbf')
            at[2] = '\xbd';
    replace(out, clean, "&<>\"'", entities);
}

void markup(struct buffer *out, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
        buffer_append(out, pattern, (size_t)(hole - pattern));
        escape_markup(out, va_arg(args, const char *));
    }
    buffer_append_text(out, pattern);
    va_end(args);
}

void escape_csv(struct buffer *out, const char *text)
{
    AUTO_FREE char *clean = cleaned(text);
    char first = clean[strspn(clean, " \t\n")];
    bool needs_quotes = strpbrk(clean, "\",;\t\n");
    buffer_append_text(out, needs_quotes ? "\"" : "");
    buffer_append_text(out, first && strchr("=+-@", first) ? "'" : "");
    replace(out, clean, "\"", (const char *const[]){"\"\""});
    buffer_append_text(out, needs_quotes ? "\"" : "");
}

void escape_label(struct buffer *out, const char *text)
{
    AUTO_FREE char *clean = cleaned(text);
    replace(out, clean, "\\\"\n", (const char *const[]){"\\\\", "\\\"", "\\n"});
}
