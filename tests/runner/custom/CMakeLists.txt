tolsweep_c_tests(. ts_sweep)

tolsweep_bench(custom_ops custom_ops.c ts_sweep)
