#pragma once

#include <functional>

#include "triage/run.h"

namespace opsieve {

// The judge's side of the options. The hook chooses steps and modules, and keeps the budget.
struct AuditOptions {
  Names ops;            // empty for all
  std::string profile;  // empty for each device's own
  int64_t sample = 0;   // elements of a large result; 0 for the usual
  std::string impl;
  std::optional<double> timeout;
  double shrink_seconds = 10;
  int64_t memory_limit = 0;
  bool keep_calls = false;
  Path out;
  std::function<void(std::string_view)> notify;  // of a finding or a trouble, as the script runs
  std::vector<KnownIssue> known;
  FailOn fails;
};

}  // namespace opsieve
