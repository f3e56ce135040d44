#include "oracles/bound.h"

#include <algorithm>

namespace opsieve {
namespace {

Bound spanning(Wide truth, std::initializer_list<Wide> ends, bool or_nan) {
  if (std::ranges::any_of(ends, [](Wide end) { return std::isnan(end); })) {
    const bool all = std::ranges::all_of(ends, [](Wide end) { return std::isnan(end); });
    return all ? Bound{truth} : unknown_bound(truth);
  }
  return {truth, std::min(ends), std::max(ends), or_nan || std::isnan(truth)};
}

}  // namespace

Bound hull(const Bound& a, const Bound& b) {
  return {a.truth,
          std::fmin(a.lo, b.lo),
          std::fmax(a.hi, b.hi),
          a.or_nan || b.or_nan || std::isnan(a.lo) || std::isnan(b.lo),
          false,
          true};
}

Bound confined(Bound x, Wide lo, Wide hi) {
  x.lo = std::clamp(x.lo, lo, hi);
  x.hi = std::clamp(x.hi, lo, hi);
  return x;
}

Bound within_ulps(Wide truth, double ulps, DType dtype) {
  const DType working = working_dtype(dtype);
  const double nearest = round_to(truth, working);
  if (ulps <= 0.5 || truth == 0 || !std::isfinite(truth)) return {truth, nearest, nearest};

  const Wide reach = ulps * ulp(truth, working);
  const Wide low_end = std::max<Wide>(std::abs(truth) - reach, 0);
  const Wide high_end = std::abs(truth) + reach;
  double lo = round_to(low_end, working);
  double hi = round_to(high_end, working);
  if (lo < low_end) lo = next_value(lo, working, true);
  if (hi > high_end && std::isfinite(hi)) hi = next_value(hi, working, false);
  lo = std::min(lo, std::abs(nearest));
  hi = std::max(hi, std::abs(nearest));
  return truth > 0 ? Bound{truth, lo, hi} : Bound{truth, -hi, -lo};
}

Arithmetic::Arithmetic(DType dtype, const Rules& rules, DType working)
    : dtype_(is_integral(dtype) ? DType::Float32 : real_dtype(dtype)),
      rules_(rules),
      working_(float_limits(is_integral(working) ? dtype_ : working)),
      floor_(rules.flush_subnormals ? working_.min_normal : working_.min_subnormal),
      as_stored_(!rules.flush_subnormals && !rules.saturate) {}

Bound Arithmetic::read_on_the_device(Wide element) const {
  if (rules_.saturate && !std::isfinite(element)) return unknown_bound(element);
  const bool flushes =
      rules_.flush_subnormals && std::abs(element) < float_limits(dtype_).min_normal;
  return flushes ? hull({element}, {0}) : Bound{element};
}

Bound Arithmetic::scalar(Wide value) const {
  const Bound wide = hull(read(value), {round_to(value, working_dtype(dtype_))});
  const Wide narrow = round_to(value, dtype_);
  const bool normal = std::isfinite(narrow) && std::abs(narrow) >= float_limits(dtype_).min_normal;
  return normal ? hull(wide, {narrow}) : wide;
}

Bound Arithmetic::stored(const Bound& x) const {
  if (!is_half(dtype_)) return x;
  const auto narrow = [&](Wide end) -> Wide {
    const Wide kept = round_to(end, dtype_);
    return std::isfinite(kept) ? kept : end;
  };
  return hull(x, hull(read(narrow(x.lo)), read(narrow(x.hi))));
}

Bound Arithmetic::blurred(Bound x, Wide size, Wide roundings) const {
  const Wide reach = roundings * (working_.unit * size + floor_);
  if (!std::isfinite(reach)) return std::isfinite(x.truth) ? unknown_bound(x.truth) : x;
  return {x.truth, x.lo - reach, x.hi + reach, x.or_nan, false, true};
}

Bound Arithmetic::rounded(Bound x, double ulps) const {
  const auto reach = [&](Wide end) {
    return std::isfinite(end) ? std::max(ulps, 0.5) * 2 * (working_.unit * std::abs(end) + floor_)
                              : 0;
  };
  x.lo = x.lo >= 0 ? std::max<Wide>(x.lo - reach(x.lo), 0) : x.lo - reach(x.lo);
  x.hi = x.hi <= 0 ? std::min<Wide>(x.hi + reach(x.hi), 0) : x.hi + reach(x.hi);
  x.signless = true;
  return x;
}

Bound Arithmetic::add(const Bound& a, const Bound& b) const {
  const Wide truth = a.truth + b.truth;
  const bool overflows_both_ways =
      std::max(a.hi, b.hi) > working_.max && std::min(a.lo, b.lo) < -working_.max;
  const bool excused = overflows_both_ways && !(std::abs(truth) <= working_.max);
  Bound sum = spanning(truth, {a.lo + b.lo, a.hi + b.hi}, a.or_nan || b.or_nan || excused);
  if (excused && !std::isnan(truth)) sum = unknown_bound(truth);
  return rounded(sum, rules_.ulps);
}

Bound Arithmetic::mul(const Bound& a, const Bound& b) const {
  const Bound product =
      spanning(a.truth * b.truth, {a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi},
               a.or_nan || b.or_nan);
  return rounded(product, rules_.ulps);
}

Bound Arithmetic::div(const Bound& a, const Bound& b) const {
  const Wide truth = a.truth / b.truth;
  if (b.lo < 0 && b.hi >= 0) return unknown_bound(truth);
  const Bound quotient =
      spanning(truth, {a.lo / b.lo, a.lo / b.hi, a.hi / b.lo, a.hi / b.hi}, a.or_nan || b.or_nan);
  return rounded(quotient, 2 * rules_.ulps);
}

Bound Arithmetic::sqrt(const Bound& x) const {
  const Wide lo = x.hi < 0 ? x.hi : std::max<Wide>(x.lo, 0);
  return rounded(
      spanning(std::sqrt(x.truth), {std::sqrt(lo), std::sqrt(x.hi)}, x.or_nan || x.lo < 0),
      rules_.ulps);
}

Bound Arithmetic::of_function(Wide truth) const {
  // The reference is itself a little off, so it cannot settle a near tie.
  Bound bound = within_ulps(truth, std::max(rules_.function_ulps, 0.51), dtype_);
  bound.signless = true;
  return bound;
}

Bound Arithmetic::apply(Wide (*function)(Wide), const Bound& x) const {
  const Wide truth = function(x.truth);
  const auto at = [&](Wide end) { return end == x.truth ? truth : function(end); };
  return rounded(spanning(truth, {at(x.lo), at(x.hi)}, x.or_nan), rules_.function_ulps);
}

}  // namespace opsieve
