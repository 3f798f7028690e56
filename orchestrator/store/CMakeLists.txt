add_module(store LIBRARIES analysis)
