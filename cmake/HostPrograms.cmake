# The programs that run on the hosts: for an old glibc, and for each kind of processor.

set(OLDEST_GLIBC_MINOR 28)

# The build tree has the installed tree's shape, so the controller finds its helpers one way.
set(HOST_PROGRAM_DIR libexec/nccl-orchestrate)
if(NOT HOST_PROGRAM_OUTPUT)
    set(HOST_PROGRAM_OUTPUT ${PROJECT_BINARY_DIR}/${HOST_PROGRAM_DIR})
endif()

# A program that links this starts on the oldest glibc.
add_library(old_glibc INTERFACE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    set(stubs ${PROJECT_BINARY_DIR}/old-glibc)
    set(make_stubs ${PROJECT_SOURCE_DIR}/cmake/old-glibc-stubs)
    add_custom_command(OUTPUT ${stubs}/libc.so DEPENDS ${make_stubs}
        COMMAND ${make_stubs} ${CMAKE_C_COMPILER} ${OLDEST_GLIBC_MINOR} ${stubs})
    add_library(old_glibc_functions OBJECT remote/compat/old_glibc.c ${stubs}/libc.so)
    target_link_libraries(old_glibc_functions PRIVATE project_options)
    # With 64-bit offsets the headers would rename its functions.
    target_compile_options(old_glibc_functions PRIVATE -U_FILE_OFFSET_BITS)
    add_dependencies(old_glibc old_glibc_functions)
    target_sources(old_glibc INTERFACE $<TARGET_OBJECTS:old_glibc_functions>)
    # A system library such as libmpi may need the new glibc. The host's copy does not.
    target_link_options(old_glibc INTERFACE
        -L${stubs} LINKER:--wrap=__libc_start_main,--allow-shlib-undefined)
    # An old glibc has some functions only in these, and looks there only if they come before libc.
    target_link_libraries(old_glibc INTERFACE
        -Wl,--push-state,--no-as-needed,-l:libpthread.so.0,-l:libdl.so.2,-l:librt.so.1,--pop-state)
endif()

# Puts a program in the hosts' folder, or in FOLDER below it.
function(place_host_program name)
    cmake_parse_arguments(ARG "" FOLDER "" ${ARGN})
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${HOST_PROGRAM_OUTPUT}/${ARG_FOLDER} SKIP_BUILD_RPATH ON INSTALL_RPATH "")
    install(TARGETS ${name} RUNTIME DESTINATION ${HOST_PROGRAM_DIR}/${ARG_FOLDER})
    add_dependencies(host-programs ${name})
endfunction()
add_custom_target(host-programs)

# add_host_program(NAME [FOLDER folder] [KEEP_SYMBOLS] SOURCES file... [LIBRARIES library...])
#
# It links common_portable and glibc, and loads any other library at run time.
function(add_host_program name)
    cmake_parse_arguments(ARG KEEP_SYMBOLS FOLDER "SOURCES;LIBRARIES" ${ARGN})
    add_executable(${name} ${ARG_SOURCES})
    target_link_libraries(${name} PRIVATE common_portable ${ARG_LIBRARIES} old_glibc)
    target_link_options(${name} PRIVATE LINKER:--gc-sections,--as-needed
        $<$<NOT:$<CONFIG:Debug>>:LINKER:$<IF:$<BOOL:${ARG_KEEP_SYMBOLS}>,--strip-debug,--strip-all>>)
    place_host_program(${name} FOLDER ${ARG_FOLDER})
endfunction()

# An Open MPI for the hosts that the controller's own does not fit.
set(BUNDLED ${PACKAGES_DIR}/${CMAKE_SYSTEM_PROCESSOR}/bundled)
if(SANITIZE)
    unset(BUNDLED)
elseif(EXISTS ${BUNDLED})
    file(COPY ${BUNDLED} DESTINATION ${HOST_PROGRAM_OUTPUT})
    install(DIRECTORY ${BUNDLED} DESTINATION ${HOST_PROGRAM_DIR} USE_SOURCE_PERMISSIONS)
else()
    message(NOTICE "No Open MPI for older ${CMAKE_SYSTEM_PROCESSOR} hosts (scripts/fetch-packages brings it)")
    unset(BUNDLED)
endif()
