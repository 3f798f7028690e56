add_executable(nccl-orchestrate
    capture.c deploy.c destroy.c early_signals.c exec.c fold.c help.c invocation.c launch.c main.c options.c plan.c
    report.c run.c show.c tables.c)
target_compile_definitions(nccl-orchestrate PRIVATE HOST_PROGRAM_DIR="${HOST_PROGRAM_DIR}")
target_link_libraries(nccl-orchestrate PRIVATE launch lab)
add_dependencies(nccl-orchestrate nccl-agent nccl-bench)
set_target_properties(nccl-orchestrate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS nccl-orchestrate RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs DESTINATION ${CMAKE_INSTALL_DATADIR}/nccl-orchestrate)
