#include "commands.h"

#define WITH(option) (1U << OPTION_##option)

const struct option_entry option_table[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", 0, NULL, "print one JSON object in place of text"},
    [OPTION_LIMIT] = {"limit", 0, "HOSTS", "use only these hosts or groups"},
    [OPTION_EXCLUDE] = {"exclude", 0, "HOSTS", "leave these hosts or groups out"},
    [OPTION_STATE_DIR] = {"state-dir", 0, "DIR", "keep keys and results in DIR/NAME"},
    [OPTION_ASK_PASS] = {"ask-pass", 0, NULL, "ask once for the hosts' password"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, "say more: logins, changes, the ranks' output"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, "show no progress"},
    [OPTION_HELP] = {"help", 'h', NULL, "show this text"},
    [OPTION_VERSION] = {"version", 0, NULL, "show the version"},
    [OPTION_NO_RUN] = {"no-run", 0, NULL, "stop before the runs"},
    [OPTION_DRY_RUN] = {"dry-run", 0, NULL, "print what would change, and change nothing"},
    [OPTION_VERIFY] = {"verify", 0, NULL, "hash every file again"},
    [OPTION_FORCE] = {"force", 0, NULL, "go on past failed checks"},
    [OPTION_PRINT] = {"print", 0, NULL, "print an mpirun line to use by hand on the first host"},
    [OPTION_STREAM] = {"stream", 0, NULL, "print lines as they come, behind their host's name"},
    [OPTION_TIMEOUT] = {"timeout", 0, "TIME", "end it after this long: 30s, 5m, 1h"},
};

const struct command command_table[] = {
    {"deploy", OPERANDS_NONE, "", WITH(NO_RUN) | WITH(DRY_RUN) | WITH(VERIFY) | WITH(FORCE),
     "set up keys, artifacts and environment, test a launch, then do every run", command_deploy},
    {"run", OPERANDS_NAMES, "[NAME...]", WITH(FORCE), "do the runs alone", command_run},
    {"launch", OPERANDS_COMMAND, "-- PROGRAM [ARG...]", WITH(PRINT) | WITH(TIMEOUT) | WITH(FORCE),
     "start any program through mpirun, one rank a slot", command_launch},
    {"exec", OPERANDS_COMMAND, "-- COMMAND", WITH(STREAM) | WITH(TIMEOUT),
     "run a shell command on every host, and fold equal output", command_exec},
    {"show", OPERANDS_NONE, "", 0, "print the cluster as understood; contacts nobody",
     command_show},
    {"destroy", OPERANDS_NONE, "", WITH(DRY_RUN),
     "remove all that deploy put on the hosts; results stay", command_destroy},
    {0},
};
