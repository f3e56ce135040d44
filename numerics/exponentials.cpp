#include "numerics/exponentials.h"

#include <algorithm>
#include <ranges>

#include "numerics/sum.h"

namespace opsieve {
namespace {

// In a random order, a row of up to 2^22 logits has more new maxima with a chance under 10^-19.
constexpr int64_t kMostLikelyMaxima = 72;

int64_t count_new_maxima(auto&& logits) {
  Wide greatest = -INFINITY;
  int64_t count = 0;
  for (const Enclosure& logit : logits) {
    count += logit.hi > greatest;
    greatest = std::max(greatest, logit.lo);
  }
  return count;
}

// A one-pass kernel scales its terms again whenever it meets a greater logit. That cannot happen
// more often than there are different logits.
Wide count_rescalings(const std::vector<Enclosure>& logits, const Accuracy& accuracy) {
  int64_t different = 0;
  std::vector<Wide> seen;  // only the first few, to stay quick
  for (const Enclosure& logit : logits) {
    const bool known = logit.is_point() && different <= kMostLikelyMaxima;
    if (logit.hi == -INFINITY || (known && std::ranges::count(seen, logit.truth) > 0)) continue;
    if (known) seen.push_back(logit.truth);
    ++different;
  }
  if (accuracy.random_data && std::ssize(logits) <= kMostLikelyTerms) {
    different = std::min(different, kMostLikelyMaxima + count_new_maxima(logits) +
                                        count_new_maxima(std::views::reverse(logits)));
  }
  return std::min<Wide>(different, accuracy.longest_chain) - 1;
}

}  // namespace

Exponentials::Exponentials(const Arithmetic& math, std::vector<Enclosure> logits) : math_(math) {
  size_t top = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    unbounded_ |= logits[i].lo == -INFINITY && logits[i].hi > -INFINITY;
    unbounded_ |= math.has_ranges() && !logits[i].is_point() && !logits[i].is_finite();
    if (logits[i].truth > greatest_.truth || std::isnan(logits[i].truth))
      greatest_ = logits[top = i];
  }
  if (!defined()) return;

  if (math.accuracy().exp_by_exp2) {
    // Each logit may be multiplied by log2(e) before the greatest is subtracted.
    for (Enclosure& logit : logits) logit = math.exponent(logit);
    greatest_ = logits[top];
  }
  const auto unmasked = [](const Enclosure& logit) { return logit.hi != -INFINITY; };
  const Wide chain =
      std::min<Wide>(std::ranges::count_if(logits, unmasked), math.accuracy().longest_chain);
  Wide runner_up = -INFINITY;
  for (size_t i = 0; math.has_ranges() && i < logits.size(); ++i) {
    if (i != top) runner_up = std::max(runner_up, logits[i].hi);
  }
  if (math.has_ranges() && runner_up >= greatest_.lo) {
    // Any of several logits may be the greatest, so no term is known to be 1. The results do not
    // depend on what is subtracted, and subtracting an upper bound only overstates the rounding.
    greatest_ = {std::max(runner_up, greatest_.hi)};
    find_terms(logits, logits.size());
    const Enclosure terms = math.add({0}, sum_without(logits.size()));
    total_ = clamped(math.widened(terms, 1, chain), 0, INFINITY);
    log_total_ = math.widened(math.log(total_), std::log(chain), 2 * math.accuracy().function_ulps);
    unbounded_ |= total_.lo == 0;
    return;
  }
  find_terms(logits, top);
  const Enclosure rest = sum_without(top);
  // Terms too small to change 1 leave it exact, in any order.
  const bool lost = rest.hi < math.working().unit / 2;
  total_ = lost ? Enclosure{1 + rest.truth, 1, 1 + rest.hi}
                : clamped(math.widened(math.add({1}, rest), 1, chain), 1, INFINITY);
  if (!lost && math.accuracy().random_data && chain >= kFewestLikelyTerms) {
    const Enclosure whole = sum_without(logits.size());
    total_ = clamped(total_, whole.lo, whole.hi);
  }
  // A float32 kernel that works in float64 does not lose such terms, but may round them up.
  const Wide in_float64 = rest.hi < 0x1p-53 ? 0 : std::min(rest.hi, chain * 0x1p-53);
  log_total_ = hull(math.apply({log1pl}, rest),
                    lost ? Enclosure{0, 0, rest.hi + in_float64} : math.log(total_));
}

Enclosure Exponentials::sum_without(size_t skipped) const {
  Sum sum(math_, std::ssize(powers_));
  for (size_t i = 0; i < powers_.size(); ++i) {
    if (i != skipped && powers_[i].hi != 0) sum.add(powers_[i]);
  }
  return clamped(sum.rescaled_total(), 0, INFINITY);
}

void Exponentials::find_terms(const std::vector<Enclosure>& logits, size_t skipped) {
  const Accuracy& accuracy = math_.accuracy();
  const Wide rescalings =
      count_rescalings(logits, accuracy) * 2 * (accuracy.function_ulps + accuracy.ulps);
  shifted_.assign(logits.size(), {});
  powers_.assign(logits.size(), {1});
  for (size_t i = 0; i < logits.size(); ++i) {
    if (i == skipped) continue;
    shifted_[i] = math_.sub(logits[i], greatest_);
    // The exponent may be taken to base 2.
    const Enclosure power = math_.exp(math_.widened(shifted_[i], 2));
    powers_[i] = logits[i].hi == -INFINITY
                     ? Enclosure{}
                     : clamped(math_.widened(power, power.hi, rescalings), 0, INFINITY);
  }
}

Enclosure Exponentials::probability(size_t i) const {
  if (!defined()) return unless_unbounded({NAN});
  Enclosure quotient = clamped(math_.div(powers_[i], total_), 0, 1);
  if (math_.accuracy().by_logsumexp && quotient.hi > 0) {
    const Wide factor = std::exp(logsumexp_error());
    quotient = {quotient.truth, quotient.lo / factor, quotient.hi * factor};
  }
  quotient.or_nan = false;
  return unless_unbounded(quotient);
}

Enclosure Exponentials::stored_probability(size_t i) const {
  const Enclosure p = probability(i);
  const FloatLimits& own = float_limits(math_.dtype());
  const bool tf32 = math_.accuracy().tf32;
  const Wide least_subnormal =
      tf32 ? own.min_normal * math_.accuracy().factor_spacing() : own.min_subnormal;
  const Wide least = math_.accuracy().flush_subnormals ? own.min_normal : least_subnormal;
  const Wide unit = tf32 ? math_.accuracy().factor_spacing() : own.unit;
  return clamped(math_.widened(p, (unit * p.hi + least) / math_.working().unit, 2), 0, 2);
}

Enclosure Exponentials::log_probability(size_t i) const {
  if (!defined()) return unless_unbounded({NAN});
  Enclosure difference = math_.sub(shifted_[i], log_total_);
  if (math_.accuracy().by_logsumexp) {
    difference.lo -= logsumexp_error();
    difference.hi += logsumexp_error();
  }
  return unless_unbounded(difference);
}

// The logit and the logsumexp may each be taken to base 2 and rounded.
Wide Exponentials::logsumexp_error() const {
  return 4 * math_.working().unit * (greatest_.magnitude() + 2 * log_total_.magnitude());
}

Enclosure Exponentials::log_sum() const {
  return unless_unbounded(defined() ? math_.add(greatest_, log_total_) : greatest_);
}

}  // namespace opsieve
