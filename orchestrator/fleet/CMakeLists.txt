find_package(ZLIB REQUIRED)

add_module(fleet LIBRARIES transport model ZLIB::ZLIB)
target_compile_definitions(fleet PRIVATE NATIVE_ARCH="${CMAKE_SYSTEM_PROCESSOR}")
