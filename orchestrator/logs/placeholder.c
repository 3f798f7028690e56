#include "logs/placeholder.h"

#include <ctype.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"

static bool is_fit_to_show(const char *value)
{
    for (const char *at = value; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '`')
            return false;
    return *value && *value != '-';
}

void placeholder_fill(struct finding *finding, const char *name, const char *value)
{
    if (!is_fit_to_show(value))
        return;
    struct buffer fix = {0};
    size_t size = strlen(name);
    bool is_in_command = false;
    for (const char *at = finding->fix; *at;) {
        if (is_in_command && at[-1] == ' ' && text_starts_with(at, name) &&
            !isalnum((unsigned char)at[size]) && at[size] != '_') {
            shell_quote(&fix, value);
            at += size;
            continue;
        }
        is_in_command ^= *at == '`';
        buffer_append_char(&fix, *at++);
    }
    free(finding->fix);
    finding->fix = buffer_take(&fix);
}
