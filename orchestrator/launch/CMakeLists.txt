add_module(launch
    SOURCES bench_command.c by_hand.c job.c measure.c mpirun.c rank_output.c store.c
    LIBRARIES deploy)
