add_module(lab
    SOURCES environment.c folder.c keeper.c lab.c mounts.c namespaces.c network.c sshd.c tools.c
    LIBRARIES common config ssh)
