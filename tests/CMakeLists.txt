include(GoogleTest)
set(corpus OPSIEVE_CORPUS="${PROJECT_SOURCE_DIR}/corpus")

set(properties ${PROJECT_SOURCE_DIR}/properties/tests)
add_library(opsieve_test_properties STATIC
  ${properties}/agreement.cpp ${properties}/device_free.cpp ${properties}/rapid.cpp)
target_link_libraries(opsieve_test_properties PUBLIC opsieve_fuzz)

add_executable(opsieve_property_tests
  ${properties}/listing.cpp ${properties}/main.cpp ${properties}/trial.cpp)
target_link_libraries(opsieve_property_tests PRIVATE opsieve_test_properties GTest::gtest)
target_compile_definitions(opsieve_property_tests PRIVATE ${corpus})
# These tests depend on the device, so ctest asks for them each time that it starts.
file(GENERATE OUTPUT property-tests.cmake CONTENT "
set(program [==[$<TARGET_FILE:opsieve_property_tests>]==])
include([==[${CMAKE_CURRENT_SOURCE_DIR}/discover.cmake]==])
")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  ${CMAKE_CURRENT_BINARY_DIR}/property-tests.cmake)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(opsieve_unit_tests ${unit_sources})
target_link_libraries(opsieve_unit_tests PRIVATE
  opsieve_test_properties opsieve_audit GTest::gtest_main ${MPFR_LIBRARY})
target_compile_definitions(opsieve_unit_tests PRIVATE ${corpus})
gtest_discover_tests(opsieve_unit_tests NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
