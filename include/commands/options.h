/* What a command is, and the options that it was given. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/string_list.h"

enum option_id {
    OPTION_JSON,
    OPTION_LIMIT,
    OPTION_EXCLUDE,
    OPTION_STATE_DIR,
    OPTION_ASK_PASS,
    OPTION_VERBOSE,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_VERSION,
    COMMON_OPTION_COUNT, /* from here on, a command must list the option */
    OPTION_NO_RUN = COMMON_OPTION_COUNT,
    OPTION_DRY_RUN,
    OPTION_VERIFY,
    OPTION_FORCE,
    OPTION_EACH_HOST,
    OPTION_DETACH,
    OPTION_NAME,
    OPTION_CWD,
    OPTION_EXPORT,
    OPTION_FOLLOW,
    OPTION_RANK,
    OPTION_TAIL,
    OPTION_LABEL,
    OPTION_PRINT,
    OPTION_STREAM,
    OPTION_TIMEOUT,
    OPTION_FIX,
    OPTION_YES,
    OPTION_RECORD,
    OPTION_REPLAY,
    OPTION_REPEAT,
    OPTION_DURATION,
    OPTION_ALL_PAIRS,
    OPTION_BUDGET,
    OPTION_WRITE,
    OPTION_SET_BASELINE,
    OPTION_CLEAR_BASELINE,
    OPTION_HTML,
    OPTION_CSV,
    OPTION_JUNIT,
    OPTION_PROMETHEUS,
    OPTION_COUNT,
};

struct option_entry {
    const char *name;
    char letter;
    const char *value_name; /* NULL: it takes none */
    const char *summary;
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_NAMES,
    OPERANDS_INPUTS,  /* at least one, and the command has no cluster file */
    OPERANDS_COMMAND, /* at least one; nothing after the first is an option of ours */
};

/* Where a command's last line, its verdict, goes. */
enum verdict_line {
    VERDICT_ON_STDOUT,
    VERDICT_ON_STDERR,   /* its stdout is for other programs */
    VERDICT_UNLESS_PASS, /* on stderr; it shows something, and checks nothing */
    VERDICT_IF_NAMED,    /* on stderr; it checks what an operand names, and else only lists */
};

/* The commands that the shared code treats apart. */
enum command_role {
    ROLE_OTHER,
    ROLE_RUNS,
    ROLE_ISOLATES,
    ROLE_ACCEPTS,
    ROLE_REPORTS,
    ROLE_DESTROYS,
};

struct invocation;

struct command {
    const char *name;
    enum operands operands;
    const char *operand_names;
    uint64_t options; /* a bit for each option_id */
    const char *summary;
    const char *details; /* lines of at most 80 columns */
    /* Returns -1 for bad input, before any host is touched. Faults are findings instead. */
    int (*run)(struct invocation *invocation, struct error *error);
    enum command_role role;
    bool starts_joint_job; /* that any host can spoil for the others */
    enum verdict_line verdict_line;
    uint64_t idle_options; /* common options that mean nothing to it */
};

extern const struct option_entry option_table[OPTION_COUNT];

static inline bool command_has_option(const struct command *command, int id)
{
    return command->options >> id & 1;
}

struct options {
    const struct command *command;
    const char *cluster_file;
    char *values[OPTION_COUNT]; /* NULL: not given; "" for one without a value */
    struct string_list exports; /* every value of -x */
    struct string_list operands;
};
