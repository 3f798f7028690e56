add_unit_test(perftest analysis)
add_unit_test(rails checks)
target_sources(rails_test PRIVATE ../rdma/fleet.c)

# For tests/cluster/rdma.bash. nccl-verbs loads it, so it is not sanitized either.
add_library(pretend_verbs MODULE pretend_verbs.c)
target_link_libraries(pretend_verbs PRIVATE project_options)
