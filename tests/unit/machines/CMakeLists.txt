add_unit_test(machine_rules checks)
target_sources(machine_rules_test PRIVATE ../rdma/fleet.c)

# For tests/machines/judge.
add_executable(judge-figure judge_figure.c)
target_link_libraries(judge-figure PRIVATE store m)
