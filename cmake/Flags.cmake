# Compiler settings for all of the project's C code.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE "TS_VERSION=\"${PROJECT_VERSION}\"")

# Every SIMD path and every host must give the same bits, so the compiler may not fuse a multiply
# with an add. Nothing reads errno or the exception flags after arithmetic, and saying so lets
# square roots and selections vectorise without changing any value.
set(c_flags -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition
            -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
            -Wno-missing-field-initializers)
if(TOLSWEEP_WERROR)
  list(APPEND c_flags -Werror)
endif()
if(TOLSWEEP_SANITIZE)
  list(APPEND c_flags -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -DTS_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

# A static library of every C file in the given folders, which are relative to the caller's.
function(tolsweep_library name)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
endfunction()
