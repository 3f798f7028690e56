add_unit_test(gpu_rules checks)
add_unit_test(host_rules checks config_fixture)
