#include "numerics/sum.h"

#include <algorithm>

namespace opsieve {

void Sum::add_wide(Wide term) {
  count(static_cast<double>(term), term != 0);
  wide_.all += term;
  if (std::isfinite(term)) (term > 0 ? wide_.positive : wide_.negative) += std::abs(term);
}

void Sum::add(const Enclosure& term) {
  add_wide(term.truth);
  nonzero_ += term.truth == 0 && term.magnitude() > 0;
  or_nan_ |= term.or_nan;
  if (term.lo != term.hi && !std::isnan(term.lo)) {
    unbounded_ |= !std::isfinite(term.hi - term.lo) || !std::isfinite(term.truth);
    // Rounded outward, or an end that is far nearer to 0 than the true value would lose digits.
    constexpr Wide kOutward = 1 + 0x1p-60L;
    below_ += kOutward * std::max<Wide>(term.truth - term.lo, 0);
    above_ += kOutward * std::max<Wide>(term.hi - term.truth, 0);
  }
  const auto narrow = static_cast<double>(term.truth);
  last_bit_ = term.lo == term.hi && narrow == term.truth ? std::min(last_bit_, last_bit_of(narrow))
                                                         : INT_MIN;
}

bool Sum::are_exact(double x, double y) const {
  const auto is_exact = [&](double factor) {
    return math_.read_factor(Enclosure{factor}).is_point() && std::isfinite(factor);
  };
  return math_.accuracy().tf32 && exact_reads_ && (x * y == 0 || (is_exact(x) && is_exact(y)));
}

void Sum::add_inexact_product(const Enclosure& a, const Enclosure& b) {
  wide_.factors += a.magnitude() + b.magnitude();
  const Enclosure x = math_.read_factor(a);
  const Enclosure y = math_.read_factor(b);
  add(exact_reads_ ? exact_product(x, y) : math_.mul(x, y));
}

void Sum::note_running_total() {
  least_ = std::min(least_, truth());
  greatest_ = std::max(greatest_, truth());
}

bool Sum::may_use_tensor_cores() const {
  return products_ && (is_narrow(math_.dtype()) || math_.accuracy().tf32);
}

// A tensor core truncates, which loses up to 2u for each term.
Wide Sum::additions() const {
  return may_use_tensor_cores() ? 2 * chain(nonzero_) : chain(std::min(count_, 2 * nonzero_));
}

// In one chain no partial sum is greater than the terms of one sign, and their errors, together.
Wide Sum::roundings() const {
  const Wide one_sign = std::max(positive() + above_, negative() + below_);
  const Wide slack = 1 - chain(nonzero_) * math_.working().unit;
  const bool is_one_chain = chain(nonzero_) == nonzero_ && slack > 0;
  const Wide share = is_one_chain ? std::fmin(one_sign / size() / slack, 1) : 1;
  if (!products_) return std::max<Wide>(chain(nonzero_) - 1, 0) * share;
  return may_use_tensor_cores() ? additions() * share : additions();
}

LikelyError Sum::likely(bool rescaled) const {
  if (!keeps_terms() || nonzero_ < kFewestLikelyTerms) return {NAN, NAN, NAN};
  LikelyError error = likely_error(terms_, math_.working().unit, rescaled);
  if (products_) error.rounding += static_cast<double>(size());
  return error;
}

Enclosure Sum::rescaled_total() const {
  return bounded(roundings() * size(), true, {likely(true).rounding});
}

Enclosure Sum::scaled_total(const Enclosure& scale) const {
  int exponent = 0;
  const bool rescaled = !scale.is_point() || std::abs(std::frexp(scale.truth, &exponent)) != 0.5;
  const Enclosure product =
      math_.mul(scale, bounded(roundings() * size(), false, likely(rescaled)));
  // A factor that is scaled first is cut to TF32 afterwards.
  const Wide cut = math_.accuracy().tf32 && rescaled
                       ? 2 * math_.accuracy().factor_spacing() / math_.working().unit
                       : 0;
  Enclosure scaled = math_.widened(math_.widened(product, scale.magnitude() * size(), 8 + cut), 0,
                                   wide_.factors + narrow_.factors);
  scaled.or_nan |=
      std::isinf(scaled.truth) && (scale.magnitude() < 1 || std::isinf(scale.magnitude()));
  return scaled;
}

Enclosure Sum::running_total() const {
  constexpr Wide kTile = 256;
  const Wide range = greatest_ - least_ + below_ + above_;
  return bounded(std::min(roundings() * size(), chain(count_) * range + kTile * size()));
}

Enclosure Sum::narrow_running_total() const {
  const FloatLimits& working = math_.working();
  const Wide additions = chain(count_) - 1;
  const Wide range = std::fmin(greatest_ - least_ + below_ + above_, size());
  const Wide slack = 1 - additions * working.unit;
  const Wide partial_sums = additions * (slack > 0 ? std::min(size(), range / slack) : size());
  // Where all terms have one sign, no run overflows unless the total may.
  const Wide sum = truth();
  const bool both_signs = std::isinf(sum) ? (sum > 0 ? negative() : positive()) > 0
                                          : !std::isnan(sum) && positive() > 0 && negative() > 0;
  if ((both_signs || math_.has_ranges()) && range + working.unit * partial_sums > working.max)
    return unbounded(sum);
  return bounded(partial_sums);
}

// Split-K rounds the sum of each run of neighbouring terms, and the total after adding it. Neither
// is greater than the range of the running totals.
Wide Sum::stored_totals_error() const {
  const Wide stores = std::min<Wide>(math_.accuracy().stored_totals, count_ - 1);
  if (!products_ || stores <= 0) return 0;
  const FloatLimits& own = float_limits(math_.dtype());
  const Wide range = greatest_ - least_;
  return range > own.max ? INFINITY : 2 * stores * (own.unit * range + own.min_subnormal);
}

Enclosure Sum::bounded(Wide partial_sums, bool may_be_exact, const LikelyError& likely) const {
  const FloatLimits& working = math_.working();
  const Summation* const summation = math_.accuracy().summation;
  const Wide sum = summation != nullptr ? (*summation)(terms_) : truth();
  const bool overflows_up = positive() > working.max;
  const bool overflows_down = negative() > working.max;
  // Where the answer itself does not fit, the order decides which infinity comes first.
  const bool order_decides = (sum > working.max && overflows_down) ||
                             (sum < -working.max && overflows_up) ||
                             (math_.has_ranges() && size() > working.max);
  if (unbounded_ || order_decides ||
      (math_.accuracy().saturate && (overflows_up || overflows_down)))
    return unbounded(sum);
  if (!std::isfinite(sum)) return {sum, sum, sum, or_nan_};

  const Wide grain = std::ldexp(Wide{1}, std::clamp(last_bit_, -3000, 3000));
  const bool exact = may_be_exact && grain >= math_.underflow() && size() * working.unit <= grain;
  const bool underflows = products_ || math_.accuracy().flush_subnormals;
  const Wide stored = stored_totals_error();
  if (std::isinf(stored)) return unbounded(sum);
  const auto reach = [&](double truncation) -> Wide {
    if (exact) return stored;
    // The 2^-10 is for the reference's own sum, which is at least 2^11 times as precise.
    return (1 + 0x1p-10) * working.unit * std::fmin(partial_sums, likely.rounding + truncation) +
           (underflows ? count_ * math_.underflow() : 0) + stored;
  };
  const Enclosure bound{
      sum, sum - below_ - reach(likely.down), sum + above_ + reach(likely.up), or_nan_, false,
      true};
  return negative() == 0 && below_ == 0 ? clamped(bound, 0, INFINITY) : bound;
}

// A running mean is rounded at a zero too, so every term counts.
Wide Sum::mean_error(Wide count) const {
  const Wide partial_sums = std::fmin(chain(count_) * size(), likely(true).rounding);
  return math_.working().unit * partial_sums / count + chain(count_) * math_.underflow();
}

Enclosure Sum::mean(Wide count) const {
  const Enclosure sum = bounded(0);
  if (count_ == 1 && count == 1 && !products_) return sum;
  const Wide greatest = (math_.has_ranges() ? sum.magnitude() : sum.truth) / count;
  const Wide last = math_.accuracy().ulps * ulp(greatest, working_dtype(math_.dtype()));
  const Enclosure mean{sum.truth / count, sum.lo / count - last, sum.hi / count + last, sum.or_nan};
  const Enclosure added = math_.widened(mean, mean_error(count) / math_.working().unit, 1);
  return math_.widened(added, size() / count, 4);
}

}  // namespace opsieve
