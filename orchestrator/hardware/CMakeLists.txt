add_module(hardware LIBRARIES model)
