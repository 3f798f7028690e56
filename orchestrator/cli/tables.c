#include "cli/cli.h"
#include "commands/commands.h"

#define WITH(option) (UINT64_C(1) << OPTION_##option)
#define EXPORTS (WITH(HTML) | WITH(CSV) | WITH(JUNIT) | WITH(PROMETHEUS))
#define NO_HOSTS (WITH(LIMIT) | WITH(EXCLUDE) | WITH(ASK_PASS))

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
        .starts_joint_job = true,
        .role = ROLE_RUNS,
    },
    {
        .name = "accept",
        .operand_names = "",
        .options = WITH(DURATION) | WITH(FORCE) | EXPORTS,
        .summary = "test everything, and say which hosts to keep and to return",
        .details =
            "From untouched hosts: deploy and check, burn-in, each host alone, isolate, the\n"
            "runs, and a soak. A host that fails drops out, and the others go on. --duration\n"
            "is the time under load: by default 80s, or 20s without GPUs.",
        .run = command_accept,
        .role = ROLE_ACCEPTS,
    },
    {
        .name = "run",
        .operands = OPERANDS_NAMES,
        .operand_names = "[NAME...]",
        .options = WITH(FORCE) | WITH(REPEAT) | WITH(DURATION) | EXPORTS,
        .summary = "do the runs, without a deploy",
        .details =
            "It does the named [run] sections, or all, and stores the results. It updates the\n"
            "benchmark, and installs nothing else.",
        .run = command_run,
        .starts_joint_job = true,
        .role = ROLE_RUNS,
    },
    {
        .name = "launch",
        .operands = OPERANDS_COMMAND,
        .operand_names = "-- PROGRAM [ARG...]",
        .options = WITH(EACH_HOST) | WITH(DETACH) | WITH(NAME) | WITH(CWD) | WITH(EXPORT) |
                   WITH(LABEL) | WITH(PRINT) | WITH(TIMEOUT) | WITH(FORCE),
        .summary = "start a training job or any program, one rank a slot",
        .details = "The arguments arrive unchanged, with no shell between, and the ranks' output\n"
                   "passes through. Each rank has mpirun's variables and torchrun's. By default\n"
                   "there is no time limit.",
        .run = command_launch,
        .starts_joint_job = true,
        .verdict_line = VERDICT_ON_STDERR,
    },
    {
        .name = "jobs",
        .operands = OPERANDS_NAMES,
        .operand_names = "[JOB]",
        .summary = "list the launches on the hosts, running and recent",
        .details = "It gives the cause and the host of each failure. JOB is an id or a name; with\n"
                   "it, the exit status is 1 unless that job runs or has succeeded.",
        .run = command_jobs,
        .verdict_line = VERDICT_IF_NAMED,
    },
    {
        .name = "logs",
        .operands = OPERANDS_NAMES,
        .operand_names = "[JOB]",
        .options = WITH(FOLLOW) | WITH(RANK) | WITH(TAIL) | WITH(LABEL),
        .summary = "print a launch's output; by default the last one's",
        .details = "It reads the logs on the hosts, one rank after another. Leaving --follow does\n"
                   "nothing to the job.",
        .run = command_logs,
        .verdict_line = VERDICT_UNLESS_PASS,
    },
    {
        .name = "stop",
        .operands = OPERANDS_NAMES,
        .operand_names = "JOB",
        .options = WITH(TIMEOUT),
        .summary = "end a launch everywhere, with time for a checkpoint",
        .details = "Each rank gets SIGTERM, and is killed if it still runs after 30 s, or after\n"
                   "--timeout.",
        .run = command_stop,
        .verdict_line = VERDICT_ON_STDERR,
    },
    {
        .name = "collect",
        .operands = OPERANDS_NAMES,
        .operand_names = "PATH DIR",
        .summary = "copy a file or folder from every host into DIR/HOST/",
        .details = "A relative PATH starts in the home, or with an artifact's name. Each file is\n"
                   "verified, and a second collect fetches only what is missing or differs.",
        .run = command_collect,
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
        .options = WITH(FIX) | WITH(YES) | WITH(REPLAY),
        .summary = "find what would break or slow a job, before it starts",
        .details = "It needs no deploy, and checks the hosts as a deploy would leave them. What\n"
                   "could not be checked is reported as unknown. --replay needs no cluster file.",
        .run = command_check,
    },
    {
        .name = "info",
        .operand_names = "",
        .options = WITH(RECORD),
        .summary = "print what the hosts have: GPUs, software, NICs and topology",
        .details = "What the hosts share is said once, and ! marks those that differ. It needs no\n"
                   "deploy.",
        .run = command_info,
        .verdict_line = VERDICT_UNLESS_PASS,
    },
    {
        .name = "burn-in",
        .operand_names = "",
        .options = WITH(DURATION),
        .summary = "load every GPU, and name the wrong, slow and hot ones",
        .details = "It checks each GPU's arithmetic, memory and links, for one minute by default.\n"
                   "It needs only the driver and no deploy, and leaves a GPU that is in use alone.",
        .run = command_burn_in,
    },
    {
        .name = "isolate",
        .operand_names = "",
        .options = WITH(ALL_PAIRS) | WITH(FORCE) | EXPORTS,
        .summary = "name the slow or broken hosts, NICs and links",
        .details =
            "It measures many pairs of hosts at once, and tries the slow ones again with\n"
            "healthy partners. The exit status is 1 with a suspect, and 3 if it cannot tell.",
        .run = command_isolate,
        .role = ROLE_ISOLATES,
    },
    {
        .name = "diagnose",
        .operands = OPERANDS_NAMES,
        .operand_names = "[JOB]",
        .options = WITH(DURATION),
        .summary = "look at a running job, and name the host that holds it up",
        .details = "It finds this login's jobs, whether launch, torchrun, mpirun or srun started\n"
                   "them, and needs no deploy. The job goes on. It counts as stalled after 10 s\n"
                   "without progress, or --duration. The exit status is 1 then, and 3 in doubt.",
        .run = command_diagnose,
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
        .starts_joint_job = true,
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
        .role = ROLE_REPORTS,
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
        .role = ROLE_DESTROYS,
    },
    {
        .name = "init",
        .operands = OPERANDS_INPUTS,
        .operand_names = "HOSTS",
        .summary = "inspect the hosts, and print a cluster file for them",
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
        .details = "It checks each run in the logs as it would one of its own.",
        .run = command_import,
        .idle_options = NO_HOSTS,
    },
    {
        .name = "explain",
        .operands = OPERANDS_INPUTS,
        .operand_names = "LOG...",
        .summary = "say why a job failed or was slow, from its logs",
        .details =
            "It reads the lines of NCCL, PyTorch and their launchers, flight-recorder dumps\n"
            "and RAS replies. Give it all the files of one job together, empty ones too.",
        .run = command_explain,
        .idle_options = NO_HOSTS,
    },
    {0},
};
