add_subdirectory(analysis)
add_subdirectory(cli)
add_subdirectory(config)
add_subdirectory(deploy)
add_subdirectory(fleet)
add_subdirectory(lab)
add_subdirectory(launch)
add_subdirectory(report)
add_subdirectory(ssh)

# SSH's own encoding shares two names with the agent protocol's.
target_compile_definitions(ssh PRIVATE wire_get_bytes=ssh_wire_get_bytes wire_put_text=ssh_wire_put_text)
