/* What is wrong, on which hosts, and what to do. Equal findings on several hosts are one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/string_list.h"
#include "model/catalogue.h"

struct finding {
    enum finding_id id;
    enum severity severity;
    struct string_list hosts;
    char *message;
    char *fix;
    bool is_curable;  /* a GPU's fault that the user's reset, reboot or setting can end */
    char *other_id;   /* with FINDING_OTHER */
    json_t *host_set; /* `hosts` again, since thousands may share a finding */
};

/* In the order found, so causes precede their consequences. A zeroed list is empty. */
struct findings {
    struct finding *items;
    size_t count;
};

/* `host` may be NULL. The texts are made single printable lines. Valid until the next is added. */
PRINTF_LIKE(6)
struct finding *findings_add(struct findings *findings, enum severity severity, enum finding_id id,
                             const char *host, const char *fix, const char *format, ...);

/* Adds one like this, on its hosts. */
void findings_copy(struct findings *findings, const struct finding *finding);
void findings_merge(struct findings *findings, const struct findings *more);
bool findings_have_error(const struct findings *findings);

void finding_add_host(struct finding *finding, const char *host);
bool finding_names_host(const struct finding *finding, const char *host);

/* Whether an error names the host. */
bool findings_blame(const struct findings *findings, const char *host);

/* Whether one with this id names the host; or with a NULL host, whether there is one at all. */
bool findings_include(const struct findings *findings, enum finding_id id, const char *host);

/* Takes the host out of those with this id, and drops any that is left with none. */
void findings_withdraw(struct findings *findings, enum finding_id id, const char *host);

/* Sorts by severity, and then causes before their consequences. */
void findings_rank(struct findings *findings);

/* The id as users see it. */
const char *finding_name(const struct finding *finding);

/* All of it on one line, with the newline. */
NEVER_NULL char *finding_line(const struct finding *finding);

void findings_release(struct findings *findings);
