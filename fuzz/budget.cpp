#include "fuzz/budget.h"

#include <cmath>

namespace opsieve {

void Budget::note(size_t op, double seconds, int64_t gains) {
  constexpr double kHalfLife = 10;  // in seconds
  const double kept = std::exp2(-seconds / kHalfLife);
  for (OpStats& stats : stats_) stats = {stats.seconds * kept, stats.gains * kept};
  stats_[op].seconds += seconds;
  stats_[op].gains += static_cast<double>(gains);
  total_rate_ = 0;
  for (const OpStats& stats : stats_) total_rate_ += stats.rate();
}

double Budget::target_fraction(size_t op) const {
  const double even = 1.0 / static_cast<double>(stats_.size());
  return total_rate_ > 0 ? (even + stats_[op].rate() / total_rate_) / 2 : even;
}

size_t Budget::furthest_behind() const {
  size_t least = 0;
  for (size_t op = 1; op < stats_.size(); ++op) least = usage(op) < usage(least) ? op : least;
  return least;
}

}  // namespace opsieve
