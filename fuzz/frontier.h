// The comparisons that a device's kernels have made, each with cases that reach it. Work goes to
// those whose sides have never been equal and that few cases reach, since a narrow path through a
// kernel lies behind several of them.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "core/case.h"
#include "core/coverage.h"
#include "core/draw.h"

namespace opsieve {

class Frontier {
 public:
  struct Lead {
    std::shared_ptr<const Case> c;
    TracedComparison comparison;
    double cost = 0;
  };

  bool empty() const { return sites_.empty(); }
  // For a valid case that passed.
  void note(Draw& draw, const Case& c, const Coverage& coverage);
  // What to work on next. Its site is charged for the cost of the case.
  Lead pick(Draw& draw);

 private:
  struct Site {
    double priority() const;
    size_t rarest() const;

    std::array<int64_t, 3> hits{};  // by outcome
    std::array<Lead, 3> leads;
    double effort = 0;
    bool varies = false;  // its numbers have differed between cases
  };

  std::vector<Site> sites_;
  std::unordered_map<uint32_t, size_t> places_;  // in `sites_`
};

}  // namespace opsieve
