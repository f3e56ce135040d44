// Divides the time among the operators, by how often each has lately reached new features.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace opsieve {

class Budget {
 public:
  explicit Budget(size_t operators) : stats_(operators) {}

  // `gains` counts the cases that reached something new.
  void note(size_t op, double seconds, int64_t gains);
  // The fraction of the time that it should get. Half of the time is divided evenly, so that no
  // operator starves.
  double target_fraction(size_t op) const;
  // The time that it has had, divided by its target fraction. The schedule keeps this about equal
  // among operators.
  double usage(size_t op) const { return stats_[op].seconds / target_fraction(op); }
  size_t furthest_behind() const;

 private:
  struct OpStats {
    double seconds = 0;
    double gains = 0;

    double rate() const { return gains / (seconds + 1e-3); }
  };
  std::vector<OpStats> stats_;
  double total_rate_ = 0;
};

}  // namespace opsieve
