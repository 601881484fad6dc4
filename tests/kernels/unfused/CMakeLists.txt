tolsweep_c_tests(. ts_kernels planted_test_helpers)
