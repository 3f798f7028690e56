# For tests/cluster/gpus.bash. nccl-probe loads it, so it is not sanitized either.
add_library(pretend_driver MODULE pretend_driver.c)
target_include_directories(pretend_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(pretend_driver PRIVATE project_options)
