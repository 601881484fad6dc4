# A libFuzzer target for each parser. Ordinarily each is a test that reads inputs/NAME/: seeds, and
# whatever once broke it. To search:
#
#   CC=clang CFLAGS=-fsanitize=fuzzer-no-link cmake -S . -B build-fuzz -DTOLSWEEP_TESTS=ON \
#       -DTOLSWEEP_SANITIZE=ON -DTOLSWEEP_CUDA=OFF
#   cmake --build build-fuzz --target parsers.config
#   build-fuzz/tests/parsers/parsers.config -max_total_time=600 CORPUS tests/parsers/inputs/config
foreach(parser config case_text case_file journal)
  add_executable(parsers.${parser} ${parser}.c)
  target_link_libraries(parsers.${parser} PRIVATE ts_sweep)
  if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
    target_link_options(parsers.${parser} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(parsers.${parser} PRIVATE replay.c)
  endif()
  file(GLOB inputs CONFIGURE_DEPENDS "inputs/${parser}/*")
  add_test(NAME parsers.${parser} COMMAND parsers.${parser} ${inputs})
endforeach()
