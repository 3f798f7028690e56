/* Faults of the program, or of how it was called. */
#include "../rules.h"

const struct rule rules_of_program[] = {
    {FINDING_LAUNCH_FAILED, WEIGHT_CAUSE, BLAME_LONE,
     "the program needs a launcher's variables, and was started without them",
     "start it with `torchrun --nproc-per-node=GPUS PROGRAM`",
     PHRASES("rendezvous: environment variable {value} expected, but not set", "KeyError: 'RANK'",
             "KeyError: 'LOCAL_RANK'", "KeyError: 'WORLD_SIZE'", "KeyError: 'MASTER_ADDR'",
             "KeyError: 'SLURM_")},
    {FINDING_PROGRAM_MISSING, WEIGHT_CAUSE, BLAME_SPEAKER, "Python cannot open the program",
     "copy it to the same path on every host: `scp -p PROGRAM HOST:PROGRAM`",
     "ship the program as an [artifact], or give its absolute path",
     PHRASES("can't open file '*': [Errno ", "python: No module named ",
             "python3: No module named ", "python3.{value}: No module named ",
             ": Error while finding module specification for")},
    {FINDING_PROGRAM_ERROR, WEIGHT_CAUSE, BLAME_SPEAKER,
     "the program refuses the option that torch.distributed.launch adds",
     "start it with `torchrun`, and have it read LOCAL_RANK from its environment",
     PHRASES("error: unrecognized arguments: --local-rank",
             "error: unrecognized arguments: --local_rank")},
    {FINDING_PROGRAM_ERROR, WEIGHT_EXCEPTION, BLAME_FIRST, "the program refuses its arguments",
     "compare them with `PROGRAM --help`",
     PHRASES(": error: unrecognized arguments: ", ": error: the following arguments are required",
             ": error: argument ", ": error: ambiguous option: ")},
    {FINDING_BUILD_FAILED, WEIGHT_EXCEPTION, BLAME_SPEAKER,
     "the program could not compile one of its extensions",
     "read the compiler's errors above that line, and compare `nvcc --version` with "
     "torch.version.cuda",
     PHRASES("Error: Error building extension", "CUDAMismatchException: ",
             "Error: Ninja is required", "Command '['ninja'", "Command '['*cc', *non-zero exit")},
    {0},
};
