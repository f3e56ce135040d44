cmake_minimum_required(VERSION 3.20)
project(cuda_plugin CXX CUDA)
enable_testing()

find_package(opsieve REQUIRED)
opsieve_add_property_tests(cuda SOURCES kernels.cu CASES 5000)
