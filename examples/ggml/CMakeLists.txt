cmake_minimum_required(VERSION 3.20)
project(ggml_plugin C CXX)
enable_testing()

find_package(opsieve REQUIRED)

# Like a release, it has no assert(). -O1 suits the sanitizers.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1 -DNDEBUG)
endif()
include(ggml.cmake)

set(options --known "${CMAKE_CURRENT_SOURCE_DIR}/known.toml")
opsieve_add_fuzzer(fuzz_ggml KERNELS ggml-cpu LIBRARIES ggml-base OPTIONS ${options}
  SOURCES plugin.cpp graph.cpp elementwise.cpp rows.cpp products.cpp images.cpp movement.cpp)
target_compile_features(fuzz_ggml PRIVATE cxx_std_20)
opsieve_add_property_tests(fuzz_ggml OPTIONS ${options} CASES 500)

# ggml calls its kernels through pointers of another type, which would end every product.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  target_compile_options(ggml-cpu PRIVATE -fno-sanitize=function)
endif()

# No operator here reaches the quantized kernels, which would take most of the time to compile.
get_target_property(unreached ggml-cpu SOURCES)
list(FILTER unreached INCLUDE REGEX "quants|repack|tiled")
list(TRANSFORM unreached PREPEND "${GGML_SOURCE}/src/")
set_source_files_properties(${unreached} TARGET_DIRECTORY ggml-cpu PROPERTIES
  COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all;-fno-sanitize-coverage=trace-pc,trace-cmp")
