find_package(ZLIB REQUIRED)

add_module(fleet LIBRARIES transport model ZLIB::ZLIB)
