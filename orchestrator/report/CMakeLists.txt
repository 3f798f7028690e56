add_module(report
    SOURCES console.c json.c spool.c state.c state_record.c terminal.c
    LIBRARIES analysis config Threads::Threads)
