# Installs what no target makes. It comes after every other install rule, for the wheel's sake.
install(DIRECTORY configs examples DESTINATION share/tolsweep
        PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE PATTERN *.h5* EXCLUDE
        PATTERN *.so EXCLUDE)
install(PROGRAMS scripts/sweep.sbatch tests/bench/torch_peer.py DESTINATION share/tolsweep)
install(PROGRAMS scripts/make_gqa_case.py scripts/make_two_sample_case.py
        DESTINATION share/tolsweep/scripts)
install(FILES README.md LICENSE DESTINATION share/doc/tolsweep)
install(DIRECTORY docs DESTINATION share/doc/tolsweep)

# In a wheel the prefix lies inside the Python package, where man, a shell, CMake and pkg-config do
# not look. pip puts the wheel's data folder at the top of the environment, where they do.
if(SKBUILD_DATA_DIR)
  foreach(folder include share lib/cmake lib/pkgconfig)
    get_filename_component(parent "${SKBUILD_DATA_DIR}/${folder}" DIRECTORY)
    install(CODE "file(COPY \"\${CMAKE_INSTALL_PREFIX}/${folder}\" DESTINATION \"${parent}\")
                  file(REMOVE_RECURSE \"\${CMAKE_INSTALL_PREFIX}/${folder}\")")
  endforeach()
endif()
