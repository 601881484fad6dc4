# The kernels' PTX needs 12.8 for the fp8 instructions. test_device.py skips what was not built.
if(NOT TOLSWEEP_HAS_CUDA OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
  add_test(NAME cuda.ptx COMMAND sh -c "echo 'skipped: needs nvcc 12.8 or later'; exit 77")
  set_tests_properties(cuda.ptx PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# sm_90 has every instruction that the kernels use, and sm_100 has nvcc's other code generator.
if(CMAKE_CUDA_HOST_COMPILER)
  set(host_compiler -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
endif()
foreach(name kernels_f32.90 kernels_f64.90 mark.90 judge.90 kernels_f32.100 kernels_f64.100
             judge.100)
  set(folder kernels/cuda/module)
  if(name MATCHES judge)
    set(folder runner/device/module)
  endif()
  string(REPLACE "." ";" parts ${name})
  list(GET parts 0 stem)
  list(GET parts 1 architecture)
  set(ptx "${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx")
  add_custom_command(OUTPUT "${ptx}" DEPFILE "${ptx}.d" VERBATIM
    COMMAND "${CMAKE_CUDA_COMPILER}" ${host_compiler} ${TOLSWEEP_NVCC_FLAGS} -ptx
            -arch=sm_${architecture} -MD -MF "${ptx}.d" -o "${ptx}"
            "${PROJECT_SOURCE_DIR}/${folder}/${stem}.cu")
  list(APPEND ptx_files "${ptx}")
endforeach()
add_custom_target(ptx_files DEPENDS ${ptx_files})

tolsweep_library(ptx_interpreter ptx)
target_link_libraries(ptx_interpreter PUBLIC ts_kernels)
target_compile_definitions(ptx_interpreter PUBLIC "PTX_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
add_dependencies(ptx_interpreter ptx_files)

tolsweep_c_tests(. ptx_interpreter fused_test_helpers)

# The real module's objects, with the stand-in for the runtime. nvcc's stubs for <<<...>>>, which
# nothing calls, name more of the runtime than the stand-in has, so those names are null.
file(GLOB stand_in CONFIGURE_DEPENDS stand_in/*.c)
add_library(cuda-stand-in MODULE ${stand_in} $<TARGET_OBJECTS:ts_cuda_objects>
                                 $<TARGET_OBJECTS:ts_judge_objects>)
target_include_directories(cuda-stand-in SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(cuda-stand-in PRIVATE ptx_interpreter)
target_link_options(cuda-stand-in PRIVATE "LINKER:--defsym=__cudaPopCallConfiguration=0"
  "LINKER:--defsym=__cudaGetKernel=0" "LINKER:--defsym=__cudaLaunchKernel=0"
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/stand_in/exports.map")
set_target_properties(cuda-stand-in PROPERTIES LINKER_LANGUAGE C CUDA_RUNTIME_LIBRARY None)

add_library(cuda-test-plugin MODULE plugin/on_card.c)
target_include_directories(cuda-test-plugin PRIVATE "${PROJECT_SOURCE_DIR}/core/include")
