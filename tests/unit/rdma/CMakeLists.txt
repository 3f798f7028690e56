add_unit_test(rdma report logs)
target_sources(rdma_test PRIVATE fleet.c discovery_test.c expectation_test.c overview_test.c
    rules_test.c)
