// Compares the two results of a pair with each other, at the elements where both must be exact.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "oracles/profile.h"
#include "properties/property.h"

namespace opsieve {

// A copy of what a call returned.
struct KeptResults {
  KeptResults() = default;
  KeptResults(const Outcome& outcome, bool failed);

  ResultTypes types;
  std::vector<std::vector<std::byte>> elements;
  bool failed = false;  // the judge refused them
};

struct Comparison {
  int64_t equal = 0;       // elements
  std::string difference;  // the first that is not allowed, if there is one
};

// Any two NaNs are equal, and so are 0.0 and -0.0.
Comparison compare_results(const CasePair& pair, const std::array<KeptResults, 2>& results,
                           const Profile& profile);

}  // namespace opsieve
