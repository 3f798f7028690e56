#include "message.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct excerpt excerpt_of(const char *text)
{
    struct excerpt excerpt;
    size_t size = strnlen(text, sizeof(excerpt.text) - sizeof("\"...\""));
    /* Half a UTF-8 character would make the message unfit for JSON. */
    while (size && ((unsigned char)text[size] & 0xc0) == 0x80)
        size--;
    snprintf(excerpt.text, sizeof(excerpt.text), "\"%.*s%s\"", (int)size, text,
             text[size] ? "..." : "");
    for (char *next = excerpt.text; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = ' ';
    return excerpt;
}
