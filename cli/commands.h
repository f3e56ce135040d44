// Each returns the exit status, or throws InputError or DeviceError.
#pragma once

#include "cli/options.h"

namespace opsieve {

// check, fuzz, replay, shrink and triage.
int run_cases(const Options& options);

int audit(const Options& options);
int record(const Options& options);
int minimize(const Options& options);
int merge(const Options& options);
int judge_given(const Options& options);
int show_case(const Options& options);
int list_operators(const Options& options);
int list_devices(const Options& options);

}  // namespace opsieve
