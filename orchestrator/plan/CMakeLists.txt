add_module(plan LIBRARIES hardware)
