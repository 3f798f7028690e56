add_module(commands LIBRARIES deploy job lab report ZLIB::ZLIB)
target_compile_definitions(commands PRIVATE HOST_PROGRAM_DIR="${HOST_PROGRAM_DIR}")
