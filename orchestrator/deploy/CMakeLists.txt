add_module(deploy
    SOURCES env_script.c environment.c feed.c keys.c locks.c network.c prefix.c removal.c routes.c source.c
        survey.c transfer.c unpack.c
    LIBRARIES fleet PkgConfig::ARCHIVE)
