# The program, the plug-in header, and what find_package(opsieve) reads.
include(CMakePackageConfigHelpers)

install(TARGETS opsieve DESTINATION bin)
install(DIRECTORY devices/include/ DESTINATION include)
write_basic_package_version_file(opsieve-config-version.cmake COMPATIBILITY AnyNewerVersion
  ARCH_INDEPENDENT)
install(DIRECTORY cmake/package/ DESTINATION share/cmake/opsieve)
install(FILES ${PROJECT_BINARY_DIR}/opsieve-config-version.cmake DESTINATION share/cmake/opsieve)
