add_module(fleet LIBRARIES transport model ZLIB::ZLIB)
