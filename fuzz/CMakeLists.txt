tolsweep_library(ts_fuzz search reproducer .)
target_link_libraries(ts_fuzz PUBLIC ts_sweep)

# Findings' scripts copy definitions from these files, which are compiled in: see python_source.h.
file(GLOB python_files CONFIGURE_DEPENDS reproducer/helpers/*.py)
foreach(name errors torch_ops torch_attention torch_variants)
  list(APPEND python_files "${PROJECT_SOURCE_DIR}/python/tolsweep/worker/${name}.py")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${python_files})
set(rows "")
foreach(file IN LISTS python_files)
  get_filename_component(name "${file}" NAME_WE)
  file(READ "${file}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND rows "{\"${name}\", (const unsigned char[]){${bytes}0}},\n")
endforeach()
file(CONFIGURE OUTPUT python_files.c CONTENT
     "#include \"fuzz/reproducer/python_source.h\"\nconst ts_python_file ts_python_files[] = {\n${rows}{0}};\n")
target_sources(ts_fuzz PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/python_files.c")
