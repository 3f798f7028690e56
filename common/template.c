#include "common/template.h"

#include <string.h>

#include "common/text.h"

size_t variable_name_length(const char *text)
{
    if (*text >= '0' && *text <= '9')
        return 0;
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

bool template_next(const char **cursor, struct template_piece *piece)
{
    const char *text = *cursor;
    if (!*text)
        return false;
    if (*text != '$') {
        *piece = (struct template_piece){false, text, strcspn(text, "$")};
        *cursor += piece->size;
        return true;
    }
    bool braced = text[1] == '{';
    const char *name = text + (braced ? 2 : 1);
    size_t size = variable_name_length(name);
    if (size && (!braced || name[size] == '}')) {
        *piece = (struct template_piece){true, name, size};
        *cursor = name + size + (braced ? 1 : 0);
    } else {
        *piece = (struct template_piece){false, text, 1};
        *cursor += text[1] == '$' ? 2 : 1;
    }
    return true;
}

void template_to_shell(struct buffer *script, const char *template)
{
    struct template_piece piece;
    while (template_next(&template, &piece)) {
        AUTO_FREE char *text = xstrndup(piece.start, piece.size);
        if (piece.is_reference)
            buffer_printf(script, "\"${%s-}\"", text);
        else
            shell_quote(script, text);
    }
}

bool template_refers_to(const char *template, const char *name)
{
    struct template_piece piece;
    while (template_next(&template, &piece))
        if (piece.is_reference && piece.size == strlen(name) &&
            memcmp(piece.start, name, piece.size) == 0)
            return true;
    return false;
}
