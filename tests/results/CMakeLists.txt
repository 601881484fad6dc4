tolsweep_c_tests(. ts_analysis)
