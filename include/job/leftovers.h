/* The processes that a command or a rank left in the background, as its agent lists them. */
#pragma once

#include "common/wire.h"

struct leftovers {
    char *names;
    bool has_nohup; /* the user meant one of them to go on */
};

struct leftovers leftovers_read(struct wire_reader list);
void leftovers_release(struct leftovers *leftovers);

#define LEFTOVERS_FIX "end the command with `wait`, to let it finish"
