file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ts_cli OBJECT ${sources})
target_link_libraries(ts_cli PUBLIC ts_fuzz)

add_executable(tolsweep)
target_link_libraries(tolsweep PRIVATE ts_cli)
set_target_properties(tolsweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

install(TARGETS tolsweep DESTINATION bin)
