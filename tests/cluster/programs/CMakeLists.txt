add_executable(ssh-run ssh_run.c)
target_link_libraries(ssh-run PRIVATE transport)
