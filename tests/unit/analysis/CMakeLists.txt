add_unit_test(analysis analysis logs)
target_sources(analysis_test PRIVATE
    findings_test.c job_outcome_test.c network_test.c verdict_test.c)
add_unit_test(relay analysis logs)
