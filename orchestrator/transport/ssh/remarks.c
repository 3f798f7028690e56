#include "remarks.h"

#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"

enum {
    PRINTABLE_LIMIT = 200
};

char *printable_copy(const char *text, size_t size)
{
    AUTO_FREE char *words = xstrndup(text, size);
    char *line = untrusted_to_line(words, PRINTABLE_LIMIT);
    return line;
}

bool is_password_prompt(const char *prompt)
{
    static const char *const other_secrets[] = {
        "new password", "old password", "current password", "unix password",
        "one-time",     "one time",     "passphrase",       "continue connecting",
    };
    for (size_t i = 0; i < COUNT_OF(other_secrets); i++)
        if (strcasestr(prompt, other_secrets[i]))
            return false;
    /* With the colon or "for", so that a user or host named "password" does not count. */
    return strcasestr(prompt, "password:") || strcasestr(prompt, "password for ");
}

bool is_busy_greeting(const char *greeting)
{
    return text_starts_with(greeting, "Exceeded MaxStartups") ||
           text_starts_with(greeting, "Not allowed at this time");
}
