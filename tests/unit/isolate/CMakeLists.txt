add_module(simulation SOURCES simulation.c LIBRARIES analysis PkgConfig::CMOCKA)
target_include_directories(simulation PUBLIC . ..)

add_unit_test(planner simulation)
add_unit_test(isolate_summary simulation)

add_executable(isolate-rates ${PROJECT_SOURCE_DIR}/tests/bench/isolate_rates.c)
target_link_libraries(isolate-rates PRIVATE simulation)

# For tests/cluster/fabric.bash. nccl-bench loads it, so it is not sanitized.
add_library(pretend_fabric MODULE pretend_fabric.c ../bench/pretend_gpu.c)
foreach(name cuDeviceGetPCIBusId cuDeviceGetUuid cuMemGetInfo_v2 ncclAllReduce ncclCommInitRank
        ncclGetUniqueId)
    list(APPEND replaced ${name}=plain_${name})
endforeach()
set_source_files_properties(../bench/pretend_gpu.c PROPERTIES
    COMPILE_DEFINITIONS "${replaced};MPI_Allreduce=fabric_all_reduce")
target_link_libraries(pretend_fabric PRIVATE project_options bench_mpi ${CMAKE_DL_LIBS})
