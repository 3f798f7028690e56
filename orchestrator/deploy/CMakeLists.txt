add_module(deploy
    SOURCES env_script.c environment.c keys.c network.c prefix.c source.c survey.c transfer.c unpack.c
    LIBRARIES fleet PkgConfig::ARCHIVE)
