add_module(config
    SOURCES
        artifacts.c cluster.c directory.c document.c encoding.c environment.c host_entry.c
        host_settings.c hostlist_expand.c hostlist_fold.c hosts.c line.c message.c name_table.c
        names.c paths.c quantities.c runs.c schema.c suggest.c values.c
    LIBRARIES common PkgConfig::INIH)
