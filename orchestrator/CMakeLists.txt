add_subdirectory(config)
add_subdirectory(ssh)
add_subdirectory(lab)
