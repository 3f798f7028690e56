/* What is wrong, on which hosts, and what to do. Equal findings on several hosts are one. */
#pragma once

#include <stdbool.h>

#include "common/string_list.h"

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_UNKNOWN,
    SEVERITY_NOTE,
};

struct finding {
    const char *id;
    enum severity severity;
    struct string_list hosts;
    char *message;
    char *fix;
};

/* In the order found, so causes precede their consequences. A zeroed list is empty. */
struct findings {
    struct finding *items;
    size_t count;
};

/* `id` is a literal; `host` may be NULL. The texts are made single printable lines. */
PRINTF_LIKE(6)
void findings_add(struct findings *findings, enum severity severity, const char *id,
                  const char *host, const char *fix, const char *format, ...);

void findings_merge(struct findings *findings, const struct findings *more);
bool findings_have_error(const struct findings *findings);

/* Whether an error names the host. */
bool findings_blame(const struct findings *findings, const char *host);

/* Whether one with this id names the host; or with a NULL host, whether there is one at all. */
bool findings_include(const struct findings *findings, const char *id, const char *host);

/* Takes the host out of those with this id, and drops any that is left with none. */
void findings_withdraw(struct findings *findings, const char *id, const char *host);

const char *severity_name(enum severity severity);
void findings_release(struct findings *findings);
