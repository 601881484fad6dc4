# Each tests/FOLDER/test_NAME.c is a cmocka program, and each test_NAME.py a pytest file that runs
# the built command. Both become the CTest test FOLDER.NAME, where FOLDER is the innermost one:
# kernels/ops/test_runs.c is ops.runs. Other C files in a folder are helpers for its tests. A folder
# that needs more has a CMakeLists.txt of its own.

# The python3 on the PATH may be a user's own, without the modules that the system's has.
foreach(candidate python3 /usr/bin/python3)
  if(NOT TOLSWEEP_TEST_PYTHON)
    execute_process(COMMAND ${candidate} -c "import h5py, numpy, pytest, sys; print(sys.executable)"
                    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    set(TOLSWEEP_TEST_PYTHON "${found}" CACHE FILEPATH "Python for the tests" FORCE)
  endif()
endforeach()
if(NOT TOLSWEEP_TEST_PYTHON)
  message(FATAL_ERROR "The tests need a Python with h5py, numpy and pytest. On Debian or Ubuntu:\n"
                      "  sudo apt-get install python3-h5py python3-numpy python3-pytest\n")
endif()

function(test_name_of file result)
  get_filename_component(folder "${file}" DIRECTORY)
  get_filename_component(folder "${folder}" NAME)
  get_filename_component(stem "${file}" NAME_WE)
  string(REGEX REPLACE "^test_" "" stem "${stem}")
  set(${result} "${folder}.${stem}" PARENT_SCOPE)
endfunction()

# Adds the C tests of one folder, linked with the given libraries. Status 77 is a skip.
function(tolsweep_c_tests folder)
  get_filename_component(folder "${folder}" ABSOLUTE)
  file(GLOB tests CONFIGURE_DEPENDS "${folder}/test_*.c")
  file(GLOB helpers CONFIGURE_DEPENDS "${folder}/*.c")
  list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
  set(libraries ${ARGN} Deps::cmocka Deps::mpfr)
  if(helpers)
    get_filename_component(stem "${folder}" NAME)
    add_library(${stem}_test_helpers STATIC ${helpers})
    target_link_libraries(${stem}_test_helpers PUBLIC ${libraries})
    set(libraries ${stem}_test_helpers)
  endif()
  foreach(file IN LISTS tests)
    test_name_of("${file}" name)
    add_executable(${name} "${file}")
    target_link_libraries(${name} PRIVATE ${libraries})
    # Beside bin/, so that they find the worker as the command does.
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  endforeach()
endfunction()

# Adds the program bench_NAME from a file of bench/, linked with the given libraries.
function(tolsweep_bench name file)
  add_executable(bench_${name} "${PROJECT_SOURCE_DIR}/tests/bench/${file}")
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  set_target_properties(bench_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

tolsweep_c_tests(core ts_core)
tolsweep_c_tests(kernels/ops ts_ops)
tolsweep_c_tests(analysis ts_analysis)
tolsweep_c_tests(cases ts_cases)
tolsweep_bench(store store_speed.c ts_analysis)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder "${list}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

file(GLOB python_tests CONFIGURE_DEPENDS */test_*.py */*/test_*.py)
foreach(file IN LISTS python_tests)
  test_name_of("${file}" name)
  add_test(NAME ${name} COMMAND "${TOLSWEEP_TEST_PYTHON}" -B -m pytest -q -rs -p no:cacheprovider
                                "${file}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800 ENVIRONMENT
    "TOLSWEEP_BUILD=${PROJECT_BINARY_DIR};TOLSWEEP_MPIEXEC=${MPIEXEC_EXECUTABLE}")
endforeach()

# Python loads the sanitized library into itself, and does not free all that it takes.
if(TOLSWEEP_SANITIZE)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libasan.so
                  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_property(TEST python.package python.capture APPEND PROPERTY ENVIRONMENT
               "LD_PRELOAD=${asan}" ASAN_OPTIONS=detect_leaks=0)
endif()
