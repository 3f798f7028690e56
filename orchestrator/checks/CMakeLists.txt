add_module(checks LIBRARIES plan)
