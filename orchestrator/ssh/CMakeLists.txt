add_module(ssh
    SOURCES key.c private_key.c wire.c
    LIBRARIES common OpenSSL::Crypto PkgConfig::SSH2 PkgConfig::UV Threads::Threads)
