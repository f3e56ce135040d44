// exp(x - max x) over a row, and its sum, from which softmax and its relatives follow.
#pragma once

#include <vector>

#include "numerics/arithmetic.h"

namespace opsieve {

class Exponentials {
 public:
  Exponentials(const Arithmetic& math, std::vector<Enclosure> logits);

  // What is subtracted from the logits. It is NaN if any is, and -inf if there are none. Unless it
  // is finite, the probabilities are NaN.
  const Enclosure& greatest() const { return greatest_; }
  Enclosure probability(size_t i) const;
  // A probability on its way into a product. It is rounded to the dtype, before or after it is
  // divided by the total.
  Enclosure stored_probability(size_t i) const;
  Enclosure log_probability(size_t i) const;
  Enclosure log_sum() const;

 private:
  // Fills in every term but `skipped`, which stays 1.
  void find_terms(const std::vector<Enclosure>& logits, size_t skipped);
  Enclosure sum_without(size_t skipped) const;
  Wide logsumexp_error() const;
  // Where a logit may be anything, so may each result.
  Enclosure unless_unbounded(const Enclosure& x) const {
    return unbounded_ ? unbounded(x.truth) : x;
  }
  bool defined() const { return std::isfinite(greatest_.truth); }

  const Arithmetic& math_;
  Enclosure greatest_{-INFINITY};
  bool unbounded_ = false;
  std::vector<Enclosure> shifted_;
  std::vector<Enclosure> powers_;
  Enclosure total_;
  Enclosure log_total_;
};

}  // namespace opsieve
