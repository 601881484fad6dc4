tolsweep_c_tests(. ts_kernels ts_ops)
target_compile_definitions(fused_test_helpers PRIVATE "TS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

tolsweep_bench(fused fused_speed.c fused_test_helpers)
