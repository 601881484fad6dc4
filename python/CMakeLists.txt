# The package lies in lib/tolsweep/python, where the command looks for its Python worker.
file(MAKE_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}/python")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tolsweep"
     "${TOLSWEEP_PRIVATE_BUILD_DIR}/python/tolsweep" SYMBOLIC)

install(DIRECTORY tolsweep DESTINATION ${TOLSWEEP_PRIVATE_DIR}/python PATTERN __pycache__ EXCLUDE)
