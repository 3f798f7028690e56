# The kernels are PTX with C's macros, so building them needs no CUDA. The driver compiles them.
file(GLOB kernel_parts CONFIGURE_DEPENDS kernels/*)
function(add_kernel name source)
    set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
    add_custom_command(OUTPUT ${ptx} DEPENDS ${kernel_parts} VERBATIM
        COMMAND ${CMAKE_C_COMPILER} -E -P -undef -x assembler-with-cpp ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source} -o ${ptx})
    set_property(SOURCE kernels.c APPEND PROPERTY OBJECT_DEPENDS ${ptx})
endfunction()
add_kernel(pattern pattern.ptx)
add_kernel(fp64 fma.ptx -DFP64)
add_kernel(fp32 fma.ptx)
add_kernel(fp16 mma.ptx)
add_kernel(bf16 mma.ptx -DBF16)
add_kernel(hopper wgmma.ptx)
set_source_files_properties(kernels.c PROPERTIES COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

# The processor's checks must keep up with the GPU, also in a build for debugging.
set_source_files_properties(memory.c reference.c values.c PROPERTIES COMPILE_OPTIONS -O3)

folder_sources(sources)
add_host_program(nccl-burn SOURCES ${sources})
