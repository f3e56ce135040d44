cmake_minimum_required(VERSION 3.20)
project(onednn_plugin CXX)
set(CMAKE_CXX_STANDARD 20)
enable_testing()

find_package(opsieve REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
opsieve_add_property_tests(onednn SOURCES onednn.cpp LIBRARIES ${DNNL_LIBRARY} CASES 1000)
