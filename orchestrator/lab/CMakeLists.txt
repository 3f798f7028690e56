add_module(lab LIBRARIES config transport)
