tolsweep_c_tests(. ts_kernels ts_ops)
