add_module(report LIBRARIES analysis base)
