# ggml's own test program, for ggml_branches.py. It has no sanitizers, which would only slow it.
cmake_minimum_required(VERSION 3.20)
project(ggml_suite C CXX)

add_compile_options(-DNDEBUG)
include(../../examples/ggml/ggml.cmake)
separate_arguments(COUNTING)
target_compile_options(ggml-base PRIVATE -O2)
target_compile_options(ggml-cpu PRIVATE -O2 ${COUNTING})

add_executable(test-backend-ops "${GGML_SOURCE}/../tests/test-backend-ops.cpp")
target_compile_features(test-backend-ops PRIVATE cxx_std_17)
target_compile_options(test-backend-ops PRIVATE -O1)
target_link_libraries(test-backend-ops PRIVATE ggml)
target_link_options(test-backend-ops PRIVATE -fprofile-instr-generate)
