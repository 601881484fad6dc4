add_executable(bench_custom_ops ../bench/custom_ops.c)
target_link_libraries(bench_custom_ops PRIVATE ts_sweep)
set_target_properties(bench_custom_ops PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
