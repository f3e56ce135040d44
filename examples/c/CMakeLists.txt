cmake_minimum_required(VERSION 3.20)
project(kernels C)
enable_testing()

find_package(opsieve REQUIRED)
opsieve_add_property_tests(kernels SOURCES kernels.c LIBRARIES m)
opsieve_add_fuzzer(fuzz_kernels SOURCES kernels.c LIBRARIES m)
