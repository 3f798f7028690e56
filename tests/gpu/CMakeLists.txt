# Nothing to compile: the tests here run nccl-bench, which remote/bench builds.
