// Invalid calls that a device rightly refuses, but at the cost of its worker. On CUDA an index out
// of range is a device-side assert, after which the process cannot use the device again.
#pragma once

#include <map>
#include <string>

#include "oracles/verdict.h"

namespace opsieve {

class CostlyRefusals {
 public:
  void learn(const Case& c, const Verdict& verdict);
  // Of the calls that are invalid for the reason that one such was, only the 4th, the 16th, the
  // 64th and so on are worth running.
  bool skips(const Case& c);

 private:
  std::map<std::string, std::map<std::string, uint64_t>> met_;  // by operator, then by reason
};

}  // namespace opsieve
