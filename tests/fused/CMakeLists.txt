tolsweep_c_tests(. ts_kernels ts_ops)
target_compile_definitions(fused_test_helpers PRIVATE "TS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

add_executable(bench_fused ../bench/fused_speed.c)
target_link_libraries(bench_fused PRIVATE fused_test_helpers)
set_target_properties(bench_fused PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
