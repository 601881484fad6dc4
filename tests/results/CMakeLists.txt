tolsweep_c_tests(. ts_analysis)

add_executable(bench_store ../bench/store_speed.c)
target_link_libraries(bench_store PRIVATE ts_analysis)
set_target_properties(bench_store PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
