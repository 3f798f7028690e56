add_executable(nccl-probe ask.c calls.c main.c)
target_link_libraries(nccl-probe PRIVATE common_portable)
if(TARGET bench_gpu_headers)
    target_sources(nccl-probe PRIVATE exercise.c ../bench/gpu_libraries.c)
    target_link_libraries(nccl-probe PRIVATE bench_gpu_headers)
else()
    target_compile_definitions(nccl-probe PRIVATE WITHOUT_CUDA)
endif()

# It runs before any host could build it, so this one build has to start on every glibc.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    target_sources(nccl-probe PRIVATE old_glibc.c)
    target_link_options(nccl-probe PRIVATE
        LINKER:--wrap=dlopen,--wrap=dlsym,--wrap=dlerror,--wrap=__libc_start_main)
endif()
# libdl by its file, since a new glibc would leave it out, and an old one has dlopen only there.
target_link_libraries(nccl-probe PRIVATE -Wl,--no-as-needed -l:libdl.so.2)

# Stripped, since it is sent with every request.
target_link_options(nccl-probe PRIVATE LINKER:--gc-sections $<$<NOT:$<CONFIG:Debug>>:-s>)
set_target_properties(nccl-probe PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HOST_PROGRAM_DIR})
install(TARGETS nccl-probe RUNTIME DESTINATION ${HOST_PROGRAM_DIR})
