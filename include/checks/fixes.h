/* The faults that one command as root fixes safely, for check --fix. */
#pragma once

#include "model/check.h"

/* One shell command, for all the hosts that need exactly it. */
struct fix {
    enum finding_id id;  /* of the finding */
    const char *purpose; /* "load nvidia_peermem" */
    char *command;
    const char *reboot_undoes; /* these two are NULL where it lasts */
    const char *to_keep;
    struct string_list hosts;
};

struct fixes {
    struct fix *items;
    size_t count;
};

/* From the hosts' facts, and the findings that the rules have made of them. */
struct fixes fixes_plan(const struct check *check);
void fixes_release(struct fixes *fixes);
