# The compiler and the libraries. One error names all that are missing, and the command that gets them.
# What the program links belongs in THIRD-PARTY-NOTICES.txt too.

set(missing "")
set(missing_packages "")
# need(VARIABLE NAME DEBIAN_PACKAGE)
macro(need found name package)
  if(NOT ${found})
    list(APPEND missing "${name}")
    list(APPEND missing_packages ${package})
  endif()
endmacro()

if(CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE OR DEFINED ENV{CXX})
  set(has_compiler TRUE)
else()
  find_program(has_compiler NAMES c++ g++ clang++ NO_CACHE)
endif()
need(has_compiler "a C++ compiler" g++)
if(has_compiler)
  enable_language(CXX)
  find_package(Threads REQUIRED)
else()
  # The compiler would have said where Debian keeps its libraries, and how wide a pointer is.
  set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  set(CMAKE_SIZEOF_VOID_P 8)
endif()

# Or a conda environment on the PATH lends its headers, iconv.h among them, to the system's libraries.
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)

find_package(Boost 1.74 CONFIG QUIET)
need(Boost_FOUND "Boost 1.74 or later" libboost-dev)
find_package(CLI11 QUIET)
need(CLI11_FOUND CLI11 libcli11-dev)
# Version 14 stops when its first input adds no coverage, and ignores a rejected input.
find_library(OPSIEVE_LIBFUZZER
  NAMES clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR} clang_rt.fuzzer_no_main
  HINTS /usr/lib/llvm-19/lib/clang/19/lib/linux
  DOC "libFuzzer 19 or later without main(), as in Debian's libclang-rt-19-dev")
need(OPSIEVE_LIBFUZZER "libFuzzer 19 or later" libclang-rt-19-dev)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
need(DLPACK_INCLUDE_DIR DLPack libdlpack-dev)
find_package(fmt QUIET)
need(fmt_FOUND fmt libfmt-dev)
find_package(rapidcheck QUIET)
need(rapidcheck_FOUND RapidCheck librapidcheck-dev)
find_package(tomlplusplus QUIET)
need(tomlplusplus_FOUND tomlplusplus libtomlplusplus-dev)
find_package(nlohmann_json QUIET)
need(nlohmann_json_FOUND nlohmann_json nlohmann-json3-dev)

if(OPSIEVE_TESTS)
  if(has_compiler)  # its package looks for Threads, which is an error without one
    find_package(GTest QUIET)
  endif()
  need(GTest_FOUND GoogleTest libgtest-dev)
  find_library(MPFR_LIBRARY mpfr)
  need(MPFR_LIBRARY MPFR libmpfr-dev)
endif()

if(missing)
  list(JOIN missing ", " missing)
  list(JOIN missing_packages " " missing_packages)
  # CMake does not wrap an indented line.
  message(FATAL_ERROR "opsieve cannot be built without ${missing}. On Debian 12 or later, run:\n"
    "  sudo apt-get install ${missing_packages}")
endif()
