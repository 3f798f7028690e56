/* A folder for each test, as cmocka's state and as the current folder. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "unit.h"

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

static inline int make_scratch(void **state)
{
    char *folder = xstrdup("/tmp/unit-test-XXXXXX");
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int remove_scratch(void **state)
{
    struct error error;
    int result = chdir("/") < 0 ? -1 : tree_remove(*state, &error);
    free(*state);
    return result;
}

/* Returns the file's path. */
static inline char *write_scratch(void **state, const char *name, const char *text)
{
    struct error error;
    char *path = xformat("%s/%s", (char *)*state, name);
    assert_int_equal(file_replace(path, text, strlen(text), 0600, &error), 0);
    return path;
}
