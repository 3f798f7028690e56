add_module(model LIBRARIES config PkgConfig::JANSSON m)
