find_package(ZLIB REQUIRED)

add_module(fleet
    SOURCES bootstrap.c call.c fleet.c link.c task.c
    LIBRARIES report ssh PkgConfig::UV ZLIB::ZLIB)
