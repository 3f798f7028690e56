add_unit_test(acceptance report)
