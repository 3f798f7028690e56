# The hosts' programs once more, for the processor that the controller does not have.

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    set(other x86_64)
else()
    set(other aarch64)
endif()
set(other_prefix ${PACKAGES_DIR}/${other}/sysroot/usr)
find_program(OTHER_COMPILER ${other}-linux-gnu-gcc)
find_file(OTHER_CRYPTO libcrypto.a PATHS ${other_prefix} /usr PATH_SUFFIXES lib/${other}-linux-gnu NO_DEFAULT_PATH)
if(NOT OTHER_COMPILER OR NOT OTHER_CRYPTO)
    message(NOTICE "No programs for ${other} hosts (scripts/install-packages brings the compiler and libraries)")
    return()
endif()

string(TOUPPER "CMAKE_C_FLAGS_${CMAKE_BUILD_TYPE}" flags)
set(options -DCMAKE_TOOLCHAIN_FILE=${PROJECT_SOURCE_DIR}/cmake/Toolchain.cmake -DPROCESSOR=${other}
    -DCMAKE_PREFIX_PATH=${other_prefix} -DHOST_PROGRAM_OUTPUT=${HOST_PROGRAM_OUTPUT}/${other}
    -DHOST_PROGRAMS_ONLY=ON -DBUILD_TESTING=OFF)
foreach(name CMAKE_BUILD_TYPE ${flags} CMAKE_C_COMPILER_LAUNCHER WARNINGS_AS_ERRORS PACKAGES_DIR
        WITH_CUDA CUDA_INCLUDE_DIR NCCL_INCLUDE_DIR)
    if(DEFINED ${name})
        list(APPEND options "-D${name}=${${name}}")
    endif()
endforeach()

include(ExternalProject)
ExternalProject_Add(other-processor SOURCE_DIR ${PROJECT_SOURCE_DIR} PREFIX ${other}
    CMAKE_ARGS --log-level=WARNING ${options} BUILD_ALWAYS ON INSTALL_COMMAND "")
install(DIRECTORY ${HOST_PROGRAM_OUTPUT}/${other} DESTINATION ${HOST_PROGRAM_DIR} USE_SOURCE_PERMISSIONS)
