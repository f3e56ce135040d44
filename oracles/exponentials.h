// exp(x - max x) over a row, and its sum: the shared part of softmax, logsumexp and attention.
#pragma once

#include <vector>

#include "oracles/bound.h"

namespace opsieve {

class Exponentials {
 public:
  Exponentials(const Arithmetic& math, const std::vector<Bound>& logits);

  // NaN if any is, and -inf if there are none. Unless it is finite, the shares are NaN.
  const Bound& greatest() const { return greatest_; }
  Bound share(size_t i) const;
  Bound log_share(size_t i) const;
  Bound log_sum() const;

 private:
  // Where a logit may be anything so may each result, and the true one is among them.
  Bound loosened(const Bound& x) const { return unknown_ ? unknown_bound(x.truth) : x; }
  // For a row that has no shares.
  Bound undefined() const { return loosened({NAN}); }
  bool ordinary() const { return std::isfinite(greatest_.truth); }

  const Arithmetic& math_;
  Bound greatest_{-INFINITY};
  bool unknown_ = false;
  std::vector<Bound> shifted_;
  std::vector<Bound> powers_;
  Bound total_;
  Bound log_total_;
};

}  // namespace opsieve
