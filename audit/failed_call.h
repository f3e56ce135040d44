// A call that failed in a script, and the cases that may stand for it outside the script.
#pragma once

#include "audit/judged_call.h"
#include "triage/confirm.h"

namespace opsieve {

struct FailedCall {
  explicit FailedCall(const JudgedCall& judged);
  // A compiled region, or a call that was running when its process died. It must have an operator.
  FailedCall(const ObservedCall& running, Verdict failure);

  // The cases to repeat it with, those that hold the least of the script's data first.
  std::vector<Case> candidates() const;
  // The failure as it was seen, with a case that may be stored though it has not been shrunk.
  Confirmed unshrunk() const;

  Origin origin;
  DeviceSpec device;
  Verdict verdict;
  Case whole;
  bool has_values = true;  // or else `whole` has made-up ones
  bool is_shared = false;  // an operand is in memory that other processes have

 private:
  std::optional<Case> judged_part_;
  std::optional<Case> sources_only_;
};

// The number of values that a case lists.
int64_t listed_values(const Case& c);
// The same layouts, with random values of about the same range in place of those that are listed.
Case with_random_values(Case c, uint64_t seed = 0);

}  // namespace opsieve
