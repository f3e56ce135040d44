# The allocator that a worker preloads. devices/guard_pages.cpp includes its bytes.
add_library(opsieve_guard_pages MODULE devices/guard_pages/allocator.cpp)
target_include_directories(opsieve_guard_pages PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(opsieve_guard_pages PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(opsieve_guard_pages PRIVATE -fno-sanitize=all -s LINKER:--as-needed)
target_link_libraries(opsieve_guard_pages PRIVATE ${CMAKE_DL_LIBS})

set(guard_pages ${PROJECT_BINARY_DIR}/libopsieve_guard_pages.so)
add_dependencies(opsieve_devices opsieve_guard_pages)
set_source_files_properties(devices/guard_pages.cpp PROPERTIES OBJECT_DEPENDS ${guard_pages}
  COMPILE_DEFINITIONS OPSIEVE_GUARD_PAGES="${guard_pages}")
