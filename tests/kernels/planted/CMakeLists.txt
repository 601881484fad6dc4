tolsweep_c_tests(. ts_sweep)

tolsweep_bench(catches catches.c planted_test_helpers)
tolsweep_bench(useless useless.c planted_test_helpers)
