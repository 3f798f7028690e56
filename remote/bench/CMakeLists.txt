set(WITH_CUDA AUTO CACHE STRING "Build nccl-bench's GPU backend: AUTO, ON or OFF")
set_property(CACHE WITH_CUDA PROPERTY STRINGS AUTO ON OFF)

# Version 4 where there is a choice, since what is built on it also runs under 5.
if(BUNDLED)
    set(MPI_C_INCLUDE_DIRS ${BUNDLED}/open-mpi/include)
    set(MPI_C_LIBRARIES ${BUNDLED}/open-mpi/lib/libmpi.so)
elseif(CMAKE_CROSSCOMPILING)
    find_path(MPI_C_INCLUDE_DIRS mpi.h PATH_SUFFIXES openmpi REQUIRED)
    find_library(MPI_C_LIBRARIES libmpi.so.40 REQUIRED)
else()
    find_package(MPI REQUIRED COMPONENTS C)
endif()

# Not MPI::MPI_C, whose link flags can hold a run path. Each host's environment picks its libmpi.
add_library(bench_mpi INTERFACE)
target_include_directories(bench_mpi SYSTEM INTERFACE ${MPI_C_INCLUDE_DIRS})
target_link_libraries(bench_mpi INTERFACE ${MPI_C_LIBRARIES})

string(TOUPPER "${WITH_CUDA}" cuda_wanted)
if(cuda_wanted)
    set(cuda_roots ${CUDA_HOME} $ENV{CUDA_HOME} /usr/local/cuda)
    # Not by cuda.h, a name that the kernel's and hwloc's headers also use.
    find_path(CUDA_INCLUDE_DIR cuda_runtime.h HINTS ${cuda_roots} PATH_SUFFIXES include)
    find_path(NCCL_INCLUDE_DIR nccl.h
        HINTS ${NCCL_HOME} $ENV{NCCL_HOME} ${cuda_roots} PATH_SUFFIXES include)
endif()
if(cuda_wanted AND CUDA_INCLUDE_DIR AND NCCL_INCLUDE_DIR)
    add_library(bench_gpu_headers INTERFACE)
    target_include_directories(bench_gpu_headers SYSTEM INTERFACE
        ${NCCL_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
    message(STATUS "nccl-bench: CUDA in ${CUDA_INCLUDE_DIR}, NCCL in ${NCCL_INCLUDE_DIR}")
elseif(cuda_wanted AND NOT cuda_wanted STREQUAL "AUTO")
    message(FATAL_ERROR "WITH_CUDA is ON, but cuda.h or nccl.h is missing; set CUDA_HOME and NCCL_HOME")
else()
    message(NOTICE "nccl-bench: no GPU benchmark, only the host backend (it needs cuda.h and nccl.h)")
endif()

# The parts that call neither MPI nor CUDA. The unit tests get a copy that can be sanitized.
set(logic check.c element.c options.c orders.c pattern.c report.c shape.c slices.c)
if(BUILD_TESTING)
    add_module(bench_logic SOURCES ${logic} LIBRARIES common m)
    target_include_directories(bench_logic SYSTEM PUBLIC ${MPI_C_INCLUDE_DIRS})
endif()

# GCC vectorizes the host backend's reductions only at -O3.
set_source_files_properties(element.c PROPERTIES COMPILE_OPTIONS -O3)

add_host_program(nccl-bench FOLDER bench KEEP_SYMBOLS LIBRARIES bench_mpi m
    SOURCES ${logic} engine.c group.c host_collectives.c host_engine.c main.c measure.c rounds.c sweep.c)
if(TARGET bench_gpu_headers)
    target_sources(nccl-bench PRIVATE gpu_libraries.c nccl_engine.c)
    target_link_libraries(nccl-bench PRIVATE bench_gpu_headers)
else()
    target_compile_definitions(nccl-bench PRIVATE WITHOUT_CUDA)
endif()

# Its source is installed too, for hosts where this build does not fit.
file(GLOB sent_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS *.c *.h build-on-host)
foreach(name buffer clock collectives error files memory string_list text)
    list(APPEND sent_sources common/${name}.c include/common/${name}.h)
endforeach()
set(source_copy ${PROJECT_BINARY_DIR}/${HOST_PROGRAM_DIR}/bench-source)
foreach(path ${sent_sources})
    configure_file(${PROJECT_SOURCE_DIR}/${path} ${source_copy}/${path} COPYONLY)
endforeach()
install(DIRECTORY ${source_copy} DESTINATION ${HOST_PROGRAM_DIR})
