# The program, the plug-in header, the library for RapidCheck, and what find_package(opsieve) reads.
include(CMakePackageConfigHelpers)

install(TARGETS opsieve DESTINATION bin)
install(FILES THIRD-PARTY-NOTICES.txt DESTINATION share/doc/opsieve)
install(DIRECTORY devices/include/ DESTINATION include)
write_basic_package_version_file(opsieve-config-version.cmake COMPATIBILITY AnyNewerVersion
  ARCH_INDEPENDENT)
install(DIRECTORY cmake/package/ DESTINATION share/cmake/opsieve)
install(FILES ${PROJECT_BINARY_DIR}/opsieve-config-version.cmake DESTINATION share/cmake/opsieve)

# A C++ library suits only the system that built it, so a wheel has none.
if(SKBUILD OR OPSIEVE_COVERAGE)
  return()
endif()

# One archive, so that the folders are no part of the interface.
add_library(opsieve_rapidcheck STATIC)
foreach(folder api reports triage diagnosis properties devices sim oracles ops numerics core)
  target_sources(opsieve_rapidcheck PRIVATE $<TARGET_OBJECTS:opsieve_${folder}>)
endforeach()
set_target_properties(opsieve_rapidcheck PROPERTIES LINKER_LANGUAGE CXX)
file(GENERATE OUTPUT opsieve-libraries.cmake CONTENT "# What libopsieve_rapidcheck.a was built with.
set(opsieve_libraries [==[$<TARGET_LINKER_FILE:fmt::fmt>]==]
  [==[$<TARGET_LINKER_FILE:tomlplusplus::tomlplusplus>]==] ${CMAKE_DL_LIBS} -pthread)
")
# OPTIONAL, for one who has built the program alone.
install(TARGETS opsieve_rapidcheck DESTINATION lib OPTIONAL)
install(DIRECTORY api/include/ DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/opsieve-libraries.cmake DESTINATION share/cmake/opsieve)
