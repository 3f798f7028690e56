add_unit_test(explain logs)
