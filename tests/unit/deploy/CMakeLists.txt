add_unit_test(exclude deploy)
