// Records, in a worker, what instrumented device code does in one call: that of a plug-in from
// opsieve_add_fuzzer, or of sim in a build with OPSIEVE_COVERAGE. The record goes back with the
// call's answer, so the search gets the device's coverage and none of the tool's.
#pragma once

#include "core/coverage.h"

namespace opsieve {

// Finds the hooks of cmake/package/coverage_hooks.c in a library from dlopen, if it has them.
void watch_plugin(void* library);

// Nothing is recorded outside these two.
void begin_recording();
Coverage end_recording();

// Adds to the counters that libFuzzer reads in this process, for its own statistics.
void count_own_edges(const Coverage& coverage);

}  // namespace opsieve
