file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tolsweep ${sources})
target_link_libraries(tolsweep PRIVATE ts_fuzz)
set_target_properties(tolsweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

install(TARGETS tolsweep DESTINATION bin)
