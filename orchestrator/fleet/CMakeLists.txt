add_module(fleet LIBRARIES transport model PkgConfig::ARCHIVE)
