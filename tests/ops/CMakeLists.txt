# The verdict's tests build their problems with this folder's helpers.
target_link_libraries(analysis.verdict PRIVATE ops_test_helpers)
target_link_libraries(analysis.verdict_data PRIVATE ops_test_helpers fused_test_helpers)

add_executable(bench_verdict ../bench/verdict.c)
target_link_libraries(bench_verdict PRIVATE ts_sweep)
set_target_properties(bench_verdict PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
