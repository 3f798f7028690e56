add_module(deploy LIBRARIES fleet store PkgConfig::ARCHIVE)
