add_module(logs LIBRARIES model)
