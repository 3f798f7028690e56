add_module(job LIBRARIES fleet plan logs)
