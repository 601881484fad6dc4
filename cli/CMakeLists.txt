file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ts_cli OBJECT ${sources})
target_link_libraries(ts_cli PUBLIC ts_fuzz)

add_executable(tolsweep)
target_link_libraries(tolsweep PRIVATE ts_cli)
set_target_properties(tolsweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

install(TARGETS tolsweep DESTINATION bin)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME tolsweep)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET tolsweep POST_BUILD COMMAND tolsweep --man-page > tolsweep.1
                     BYPRODUCTS tolsweep.1)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/tolsweep.1" DESTINATION share/man/man1)
endif()
