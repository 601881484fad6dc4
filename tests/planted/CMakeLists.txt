tolsweep_c_tests(. ts_sweep)

add_executable(bench_catches ../bench/catches.c)
target_link_libraries(bench_catches PRIVATE planted_test_helpers)
set_target_properties(bench_catches PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
