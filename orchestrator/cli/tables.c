#include "commands/commands.h"

#define WITH(option) (UINT64_C(1) << OPTION_##option)
#define EXPORTS (WITH(HTML) | WITH(CSV) | WITH(JUNIT) | WITH(PROMETHEUS))
#define NO_HOSTS (WITH(LIMIT) | WITH(EXCLUDE) | WITH(ASK_PASS))

const struct option_entry option_table[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", 0, NULL, "print one JSON object in place of text"},
    [OPTION_LIMIT] = {"limit", 0, "HOSTS", "use only these hosts or groups"},
    [OPTION_EXCLUDE] = {"exclude", 0, "HOSTS", "leave these hosts or groups out"},
    [OPTION_STATE_DIR] = {"state-dir", 0, "DIR", "keep keys and results in DIR/NAME"},
    [OPTION_ASK_PASS] = {"ask-pass", 0, NULL, "ask once for the hosts' password"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, "say more: logins, changes, the ranks' output"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, "show no progress"},
    [OPTION_HELP] = {"help", 'h', NULL, "show a summary of the usage"},
    [OPTION_VERSION] = {"version", 0, NULL, "show the version"},
    [OPTION_NO_RUN] = {"no-run", 0, NULL, "stop before the runs"},
    [OPTION_DRY_RUN] = {"dry-run", 0, NULL, "print what would change, and change nothing"},
    [OPTION_VERIFY] = {"verify", 0, NULL, "hash every file again"},
    [OPTION_FORCE] = {"force", 0, NULL, "go on past failed checks and running jobs"},
    [OPTION_PRINT] = {"print", 0, NULL, "print an mpirun line to use by hand on the first host"},
    [OPTION_STREAM] = {"stream", 0, NULL, "print lines as they come, behind their host's name"},
    [OPTION_TIMEOUT] = {"timeout", 0, "TIME", "end it after this long: 30s, 5m, 1h"},
    [OPTION_FIX] = {"fix", 0, NULL, "apply the safe fixes, after showing them and asking"},
    [OPTION_YES] = {"yes", 0, NULL, "with --fix, do not ask"},
    [OPTION_REPEAT] = {"repeat", 0, "N", "do each run N times, and give percentiles"},
    [OPTION_DURATION] = {"duration", 0, "TIME", "repeat the runs for this long: 10m, 8h"},
    [OPTION_ALL_PAIRS] = {"all-pairs", 0, NULL, "measure every pair of hosts, and draw a heat map"},
    [OPTION_BUDGET] = {"budget", 0, "TIME", "search for at most this long; by default 5m"},
    [OPTION_WRITE] = {"write", 0, NULL, "put the proven settings in the cluster file"},
    [OPTION_SET_BASELINE] = {"set-baseline", 0, NULL,
                             "mark A, or the last results, as the baseline"},
    [OPTION_CLEAR_BASELINE] = {"clear-baseline", 0, NULL, "remove that mark"},
    [OPTION_HTML] = {"html", 0, "FILE", "write one self-contained page"},
    [OPTION_CSV] = {"csv", 0, "FILE", "write the rows as CSV"},
    [OPTION_JUNIT] = {"junit", 0, "FILE", "write JUnit XML"},
    [OPTION_PROMETHEUS] = {"prometheus", 0, "FILE", "write a Prometheus textfile"},
};

const struct command command_table[] = {
    {
        .name = "deploy",
        .operand_names = "",
        .options = WITH(NO_RUN) | WITH(DRY_RUN) | WITH(VERIFY) | WITH(FORCE) | EXPORTS,
        .summary = "set up the hosts, test a launch, then do every run",
        .details =
            "It installs keys, artifacts, Open MPI, NCCL and the environment, changes only\n"
            "what differs, and repairs damage. A host that fails does not stop the set-up of\n"
            "the others, but the runs then do not start.",
        .run = command_deploy,
    },
    {
        .name = "run",
        .operands = OPERANDS_NAMES,
        .operand_names = "[NAME...]",
        .options = WITH(FORCE) | WITH(REPEAT) | WITH(DURATION) | EXPORTS,
        .summary = "do the runs alone",
        .details =
            "It does the named [run] sections, or all, and stores the results. It updates the\n"
            "benchmark, and installs nothing else.",
        .run = command_run,
    },
    {
        .name = "launch",
        .operands = OPERANDS_COMMAND,
        .operand_names = "-- PROGRAM [ARG...]",
        .options = WITH(PRINT) | WITH(TIMEOUT) | WITH(FORCE),
        .summary = "start any program through mpirun, one rank a slot",
        .details = "The arguments arrive unchanged, with no shell between, and the ranks' output\n"
                   "passes through. By default there is no time limit.",
        .run = command_launch,
        .verdict_line = VERDICT_ON_STDERR,
    },
    {
        .name = "exec",
        .operands = OPERANDS_COMMAND,
        .operand_names = "-- COMMAND",
        .options = WITH(STREAM) | WITH(TIMEOUT),
        .summary = "run a shell command on every host, and fold equal output",
        .details =
            "It runs /bin/sh in each host's home and environment, and needs no deploy. When\n"
            "the command ends, so does all that it started.",
        .run = command_exec,
        .verdict_line = VERDICT_ON_STDERR,
    },
    {
        .name = "check",
        .operand_names = "",
        .options = WITH(FIX) | WITH(YES),
        .summary = "find what would break or slow a job, before it starts",
        .details = "It needs no deploy, and judges the hosts as a deploy would leave them. What\n"
                   "could not be checked is reported as unknown.",
        .run = command_check,
    },
    {
        .name = "info",
        .operand_names = "",
        .summary = "print what the hosts have: GPUs, software, NICs and topology",
        .details = "What the hosts share is said once, and ! marks those that differ. It needs no\n"
                   "deploy.",
        .run = command_info,
        .verdict_line = VERDICT_UNLESS_PASS,
    },
    {
        .name = "isolate",
        .operand_names = "",
        .options = WITH(ALL_PAIRS) | WITH(FORCE) | EXPORTS,
        .summary = "name the slow or broken hosts, NICs and links",
        .details =
            "It measures many pairs of hosts at once, and tries the slow ones again with good\n"
            "partners. The exit status is 1 if it names a suspect, and 3 if it cannot tell.",
        .run = command_isolate,
    },
    {
        .name = "tune",
        .operands = OPERANDS_NAMES,
        .operand_names = "[RUN]",
        .options = WITH(BUDGET) | WITH(WRITE) | WITH(FORCE),
        .summary = "search NCCL's settings, and print those that are proven better",
        .details = "It tunes the named run, or the first that may use NCCL. The exit status is 0\n"
                   "with or without a win.",
        .run = command_tune,
        .verdict_line = VERDICT_ON_STDERR,
    },
    {
        .name = "history",
        .operands = OPERANDS_NAMES,
        .operand_names = "[NAME...]",
        .summary = "list the stored results",
        .details = "It lists those of the named runs, or all, oldest first. Each has an id for\n"
                   "compare and report.",
        .run = command_history,
        .verdict_line = VERDICT_UNLESS_PASS,
        .idle_options = NO_HOSTS,
    },
    {
        .name = "compare",
        .operands = OPERANDS_NAMES,
        .operand_names = "[A [B]]",
        .options = WITH(SET_BASELINE) | WITH(CLEAR_BASELINE),
        .summary = "compare a result with an earlier one, size by size",
        .details =
            "Without arguments it compares the last command's runs with their baselines: the\n"
            "marked one, or else the last healthy one. A and B are ids or runs' names. A\n"
            "loss beyond the noise makes the exit status 1, and a doubt 3.",
        .run = command_compare,
        .idle_options = NO_HOSTS,
    },
    {
        .name = "report",
        .operands = OPERANDS_NAMES,
        .operand_names = "[ID]",
        .options = EXPORTS,
        .summary = "show or export a stored result; by default the last command's",
        .details = "ID may also be the start of an id, or a run's name. The exit status is 0\n"
                   "whatever the stored verdict. A FILE of - is standard output.",
        .run = command_report,
        .verdict_line = VERDICT_UNLESS_PASS,
        .idle_options = NO_HOSTS,
    },
    {
        .name = "show",
        .operand_names = "",
        .summary = "print the cluster as understood; contacts nobody",
        .details = "It lists each host with its login and its variables, unexpanded.",
        .run = command_show,
        .verdict_line = VERDICT_UNLESS_PASS,
        .idle_options = WITH(ASK_PASS),
    },
    {
        .name = "destroy",
        .operand_names = "",
        .options = WITH(DRY_RUN) | WITH(FORCE),
        .summary = "remove all that deploy put on the hosts; results stay",
        .details =
            "It also visits the hosts that the file named earlier; with --limit or --exclude,\n"
            "only those that --limit names, and what other hosts share then stays.",
        .run = command_destroy,
    },
    {
        .name = "init",
        .operands = OPERANDS_INPUTS,
        .operand_names = "HOSTS",
        .summary = "look at the hosts, and print a cluster file for them",
        .details =
            "HOSTS is a list such as 'ubuntu@gpu[01-16]', @FILE for a hostfile, or slurm for\n"
            "the current allocation. It leaves no file anywhere.",
        .run = command_init,
        .verdict_line = VERDICT_UNLESS_PASS,
    },
    {
        .name = "import",
        .operands = OPERANDS_INPUTS,
        .operand_names = "LOG...",
        .options = EXPORTS,
        .summary = "read nccl-tests' output; - is standard input",
        .details = "It judges each run in the logs as it would one of its own.",
        .run = command_import,
        .idle_options = NO_HOSTS,
    },
    {
        .name = "explain",
        .operands = OPERANDS_INPUTS,
        .operand_names = "LOG...",
        .summary = "say why a job failed or was slow, from its logs",
        .details =
            "It reads NCCL's, mpirun's, nccl-tests' and PyTorch's lines. Give it all the logs\n"
            "of one job together.",
        .run = command_explain,
        .idle_options = NO_HOSTS,
    },
    {0},
};
