/* What the controller and the agent agree on about who uses a prefix. */
#pragma once

/* Under the prefix. Its lines are the members of `struct owner`, in deploy/owner.c. */
#define OWNER_FILE ".owner"

/*
 * A home's id is its inode's number, which a network filesystem shows alike on every host. For a
 * local disk a space and a word follow, which tell it from the same inode on a cloned machine.
 */
#define HOME_ID_SEPARATOR " "
