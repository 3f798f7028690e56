add_module(deploy
    SOURCES env_script.c environment.c feed.c keys.c locks.c network.c prefix.c removal.c routes.c source.c
        survey.c transfer.c unpack.c
        benchmark.c build.c build_task.c controller_mpi.c controller_nccl.c homes.c
        lacking_libraries.c link_graph.c nccl_check.c own_trees.c software.c staging.c
    LIBRARIES fleet PkgConfig::ARCHIVE)
