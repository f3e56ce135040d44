# Adds ggml's targets, as llama.cpp builds them, but static and for one instruction set (AVX2 on
# x86-64), so that the results do not depend on the processor.
set(GGML_SOURCE "" CACHE PATH "ggml's source: what examples/ggml/fetch prints")
if(NOT EXISTS "${GGML_SOURCE}/include/ggml.h")
  message(FATAL_ERROR "Give ggml's source: -DGGML_SOURCE=$(examples/ggml/fetch)")
endif()

set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
foreach(option NATIVE OPENMP CCACHE CPU_REPACK)
  set(GGML_${option} OFF CACHE BOOL "")
endforeach()
set(GGML_LLAMAFILE ON CACHE BOOL "")
add_subdirectory("${GGML_SOURCE}" ggml EXCLUDE_FROM_ALL)
