add_unit_test(findings model)
