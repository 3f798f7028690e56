set(program ${PROJECT_SOURCE_DIR}/remote/burn)
add_module(burn_reference SOURCES ${program}/reference.c ${program}/values.c)
add_unit_test(burn_reference burn_reference)
add_unit_test(burn_check analysis)

# For tests/cluster/burn.bash and tests/gpu/burn.bats. nccl-burn loads them, so they are not
# sanitized either.
foreach(name planted_fault pretend_burn)
    add_library(${name} MODULE ${name}.c)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_options(${name} PRIVATE -O3)
    target_link_libraries(${name} PRIVATE project_options m ${CMAKE_DL_LIBS})
endforeach()
