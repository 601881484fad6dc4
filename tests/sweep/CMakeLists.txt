tolsweep_c_tests(. ts_sweep)

add_executable(bench_simulated_ranks ../bench/simulated_ranks.c)
target_link_libraries(bench_simulated_ranks PRIVATE ts_cli)
target_link_options(bench_simulated_ranks PRIVATE
                    "LINKER:--wrap=ts_compute_batch,--wrap=ts_output_begin,--wrap=ts_output_export")
set_target_properties(bench_simulated_ranks PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
