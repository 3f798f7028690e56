/* What the lab keeps between commands: homes, keys and loopback ports. */
#pragma once

#include "layout.h"

/* Makes the folder, and returns its absolute path. */
char *lab_folder_open(const char *folder, struct error *error);

/* Keeps other commands off the loopback ports. Returns a descriptor that holds the lock. */
int lab_folder_lock(const struct lab_layout *layout, struct error *error);

/* Makes what is missing, and gives every host its address, port, user and identity. */
int lab_folder_prepare(const struct lab_layout *layout, struct error *error);
