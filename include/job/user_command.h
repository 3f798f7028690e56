/* What a user's commands share, under launch and under exec. */
#pragma once

#include "common/wire.h"

/* For the hosts' record of it: who started which command, less its secrets. */
NEVER_NULL char *user_command_describe(const char *holder, const char *command);

/* The processes that it left in the background, as its agent lists them. */
struct leftovers {
    char *names;
    bool has_nohup; /* the user meant one of them to go on */
};

struct leftovers leftovers_read(struct wire_reader list);
void leftovers_release(struct leftovers *leftovers);

#define LEFTOVERS_FIX "end the command with `wait`, to let it finish"
