add_unit_test(state store)
