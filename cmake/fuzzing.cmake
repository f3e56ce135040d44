# libFuzzer for `opsieve fuzz`, and with OPSIEVE_COVERAGE an instrumented sim and the bare targets.

target_link_libraries(opsieve_fuzz PUBLIC ${OPSIEVE_LIBFUZZER})

if(NOT OPSIEVE_COVERAGE)
  return()
endif()

# Only sim gives feedback. It runs in a worker, where libFuzzer's own hooks for comparisons would
# be wasted: devices/coverage.cpp takes them.
target_compile_options(opsieve_sim PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
target_link_libraries(opsieve_devices PUBLIC ${OPSIEVE_LIBFUZZER} Threads::Threads)
foreach(hook const_cmp4 const_cmp8 const_cmp1 const_cmp2 cmp1 cmp2 cmp4 cmp8 switch)
  target_link_options(opsieve_devices PUBLIC LINKER:--wrap=__sanitizer_cov_trace_${hook})
endforeach()

set(OPSIEVE_FUZZING_ENGINE -fsanitize=fuzzer CACHE STRING "What gives the bare targets a main()")
add_custom_target(fuzz_targets)
function(opsieve_fuzz_target name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${OPSIEVE_FUZZING_ENGINE} ${library})
  add_dependencies(fuzz_targets ${name})
endfunction()

foreach(family Elementwise Movement Reduction Selection Normalization Contraction Indexing Calibration)
  string(TOLOWER fuzz_${family} name)
  opsieve_fuzz_target(${name} opsieve_fuzz fuzz/targets/operators.cpp)
  target_compile_definitions(${name} PRIVATE OPSIEVE_FAMILY=${family})
endforeach()

# Here the reader is the code under test, so the target has an instrumented copy of it.
file(GLOB_RECURSE reader CONFIGURE_DEPENDS core/*.cpp numerics/*.cpp ops/*.cpp oracles/*.cpp)
opsieve_fuzz_target(fuzz_case_file opsieve_core fuzz/targets/case_file.cpp ${reader}
  ${PROJECT_BINARY_DIR}/embedded_profiles.cpp)
target_compile_options(fuzz_case_file PRIVATE -fsanitize=fuzzer-no-link)
