add_unit_test(env_edit config)
add_unit_test(tune_summary analysis)
add_unit_test(tune_planner analysis)
add_unit_test(tune_space analysis)

# For tests/cluster/tune.bats. nccl-bench loads them, so they are not sanitized.
add_library(pretend_clock MODULE pretend_clock.c)
target_link_libraries(pretend_clock PRIVATE project_options ${CMAKE_DL_LIBS})
add_library(tunable_nccl MODULE tunable_nccl.c ../bench/pretend_gpu.c)
set_source_files_properties(../bench/pretend_gpu.c PROPERTIES
    COMPILE_DEFINITIONS ncclAllReduce=pretend_all_reduce)
target_link_libraries(tunable_nccl PRIVATE project_options bench_mpi ${CMAKE_DL_LIBS})
