tolsweep_library(ts_core .)
target_include_directories(ts_core PUBLIC "${PROJECT_SOURCE_DIR}" include)
target_link_libraries(ts_core PUBLIC m ${CMAKE_DL_LIBS} Deps::jansson
                              PRIVATE Deps::yaml Deps::random123 Deps::xxhash)

install(DIRECTORY include/tolsweep DESTINATION include)
