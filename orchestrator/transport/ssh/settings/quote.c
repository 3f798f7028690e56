#include "transport/ssh.h"

void ssh_config_quote(struct buffer *out, const char *text, bool takes_tokens)
{
    buffer_append_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_append_char(out, '\\');
        else if (*text == '%' && takes_tokens)
            buffer_append_char(out, '%');
        buffer_append_char(out, *text);
    }
    buffer_append_char(out, '"');
}
