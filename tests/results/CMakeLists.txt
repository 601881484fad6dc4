tolsweep_c_tests(. ts_analysis)

tolsweep_bench(store store_speed.c ts_analysis)
