tolsweep_library(ts_runner pool custom traced . diagnose selftest pytest)
target_link_libraries(ts_runner PUBLIC ts_cases PRIVATE Threads::Threads)
add_dependencies(ts_runner tolsweep-worker)
