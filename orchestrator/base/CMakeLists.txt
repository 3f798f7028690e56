add_module(base LIBRARIES common protocol PkgConfig::UV Threads::Threads)
