add_unit_test(binary protocol)
add_unit_test(choice analysis)
add_unit_test(linking analysis)
add_unit_test(exclude deploy)
