# The verdict's tests build their problems with this folder's helpers.
target_link_libraries(analysis.verdict PRIVATE ops_test_helpers)
target_link_libraries(analysis.verdict_data PRIVATE ops_test_helpers fused_test_helpers)

tolsweep_bench(verdict verdict.c ts_sweep)
