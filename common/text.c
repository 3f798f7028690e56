#include "common/text.h"

#include <ctype.h>
#include <string.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_folder(const char *path, const char *folder)
{
    return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    size_t suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

void text_split(const char *text, const char *separators, struct string_list *pieces)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t size = strcspn(text, separators);
        string_list_adopt(pieces, xstrndup(text, size));
        text += size;
    }
}

bool text_to_number(const char *text, uint64_t maximum, uint64_t *number)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        if (*text < '0' || *text > '9')
            return false;
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > maximum || value > (maximum - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

void shell_quote(struct buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append_char(out, *word);
    }
    buffer_append_char(out, '\'');
}

char *shell_join(const struct string_list *words)
{
    struct buffer line = {0};
    for (size_t i = 0; i < words->count; i++) {
        buffer_append_text(&line, i ? " " : "");
        shell_quote(&line, words->items[i]);
    }
    return buffer_take(&line);
}

size_t output_first_line(const char *data, size_t size)
{
    const char *newline = memchr(data, '\n', size);
    size_t line = newline ? (size_t)(newline + 1 - data) : size;
    const char *carriage = memchr(data, '\r', line);
    return carriage && carriage + 1 != newline ? (size_t)(carriage + 1 - data) : line;
}

size_t output_whole_lines(const char *data, size_t size)
{
    while (size && data[size - 1] != '\n' && data[size - 1] != '\r')
        size--;
    return size;
}
