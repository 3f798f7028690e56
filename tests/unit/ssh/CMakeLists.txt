foreach(name known_hosts login_names openssh_log slurm ssh_config ssh_key ssh_loop)
    add_unit_test(${name} transport config)
endforeach()
