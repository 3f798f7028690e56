# For tests/cluster/gpus.bash. It is built against NVIDIA's own nvml.h, so that it cannot share a
# mistake with nccl-probe's declarations. scripts/install-packages fetches that.
file(GLOB fetched_nvml /opt/nccl-orchestrate-tests/nvml/targets/*/include)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${fetched_nvml} ${CUDA_INCLUDE_DIR})
if(NVML_INCLUDE_DIR)
    # nccl-probe loads it, so it is not sanitized either.
    add_library(pretend_driver MODULE pretend_driver.c pretend_gpus.c pretend_nvml.c)
    target_include_directories(pretend_driver PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(pretend_driver SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
    target_link_libraries(pretend_driver PRIVATE project_options)
else()
    message(NOTICE "tests: no nvml.h, so those on made-up GPUs will be skipped")
endif()
