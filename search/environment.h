// Settings for programs whose command line is not ours: the ctest tests and the libFuzzer targets.
// docs/commands.md lists the variables. Each of these throws InputError.
#pragma once

#include "triage/triage.h"

namespace opsieve {

std::string from_environment(const char* variable, const std::string& fallback = "");
uint64_t number_from_environment(const char* variable, uint64_t fallback);
Setup setup_from_environment();
TriageOptions triage_from_environment();

}  // namespace opsieve
