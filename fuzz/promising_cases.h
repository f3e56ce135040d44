// The cases of one operator that are worth mutating more often than libFuzzer would.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "core/draw.h"
#include "oracles/verdict.h"

namespace opsieve {

class PromisingCases {
 public:
  struct Choice {
    Case c;
    bool is_near_bound = false;  // so its values alone should change, and by little
  };

  // For a case that passed. `is_new` says whether it reached a new feature, or a new triple.
  void note(const Case& c, const Verdict& verdict, bool is_new);
  std::optional<Choice> pick(Draw& draw) const;

 private:
  struct Closest {
    double nearness = 0;
    Case c;
  };

  std::deque<Case> recent_;                              // the last that reached something new
  std::map<std::pair<DType, size_t>, Closest> closest_;  // the largest error, by dtype and measure
};

}  // namespace opsieve
