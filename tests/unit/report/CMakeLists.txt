add_unit_test(report report)
add_unit_test(text report)
