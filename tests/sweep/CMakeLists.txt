tolsweep_c_tests(. ts_sweep)

tolsweep_bench(simulated_ranks simulated_ranks.c ts_cli)
target_link_options(bench_simulated_ranks PRIVATE
                    "LINKER:--wrap=ts_compute_batch,--wrap=ts_output_begin,--wrap=ts_output_export")
