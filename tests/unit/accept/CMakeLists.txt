add_unit_test(acceptance checks report)
