# What a plugin's build needs in order to find <tolsweep/kernel.h>: a CMake package and a pkg-config
# file. Both work out the prefix from where they lie, so an installed tree can be moved.
include(CMakePackageConfigHelpers)

add_library(tolsweep_kernel INTERFACE)
target_include_directories(tolsweep_kernel INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(tolsweep_kernel PROPERTIES EXPORT_NAME kernel)
install(TARGETS tolsweep_kernel EXPORT tolsweep)
install(EXPORT tolsweep NAMESPACE tolsweep:: FILE tolsweepConfig.cmake
        DESTINATION lib/cmake/tolsweep)

write_basic_package_version_file(tolsweepConfigVersion.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/tolsweepConfigVersion.cmake" DESTINATION lib/cmake/tolsweep)

configure_file("${CMAKE_CURRENT_LIST_DIR}/tolsweep.pc.in" tolsweep.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tolsweep.pc" DESTINATION lib/pkgconfig)
