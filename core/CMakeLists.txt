tolsweep_library(ts_core .)
target_include_directories(ts_core PUBLIC "${PROJECT_SOURCE_DIR}" include)
target_link_libraries(ts_core PUBLIC m Threads::Threads ${CMAKE_DL_LIBS} Deps::jansson
                              PRIVATE Deps::yaml Deps::random123 Deps::xxhash)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(hash_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(hash_avx512.c PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

install(DIRECTORY include/tolsweep DESTINATION include)
