add_unit_test(network plan)
add_unit_test(reach plan)
add_unit_test(relay plan)
