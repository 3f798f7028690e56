add_unit_test(live_job logs)
target_sources(live_job_test PRIVATE simulation.c)

# For tests/cluster/diagnose_gpus.bats. nccl-probe loads it, so it is not sanitized.
add_library(pretend_gpu_use MODULE pretend_gpu_use.c)
target_link_libraries(pretend_gpu_use PRIVATE project_options)
