# Read by ctest: a test for each operator of the plug-in `device`. See opsieve-config.cmake.
execute_process(COMMAND "${program}" ops --json --device "${device}"
  OUTPUT_VARIABLE listing RESULT_VARIABLE status ERROR_QUIET)
if(NOT status EQUAL 0)
  # It fails, and says why.
  add_test("${name}.loads" "${program}" ops --device "${device}")
  set_tests_properties("${name}.loads" PROPERTIES LABELS property)
  return()
endif()

string(JSON count LENGTH "${listing}" operators)
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON op GET "${listing}" operators ${index} name)
  add_test("${name}.${op}" "${program}" check --device "${device}" --op ${op}
    --out "${out}/${name}.${op}" ${options})
  set_tests_properties("${name}.${op}" PROPERTIES LABELS property)
endforeach()
