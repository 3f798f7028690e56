add_module(analysis LIBRARIES checks)
