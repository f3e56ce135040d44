#include "numerics/arithmetic.h"

#include <algorithm>

namespace opsieve {
namespace {

// A function in double is off by less than 2^-42 of its value, the rounding of its argument
// included. Quick arithmetic allows at least 2^-38 of that value less, to stay inside.
constexpr double kQuickMargin = 1 - 0x1p-14;

// The operations that use this are flattened: a long double that passes through memory inside a
// struct stalls the processor for longer than its arithmetic takes.
Enclosure spanning(Wide truth, bool or_nan, Wide first, auto... others) {
  if (std::isnan(first) || (std::isnan(others) || ...)) [[unlikely]] {
    const bool all = std::isnan(first) && (std::isnan(others) && ...);
    return all ? Enclosure{truth, truth, truth, !std::isnan(truth)} : unbounded(truth);
  }
  Wide lo = first;
  Wide hi = first;
  ((lo = others < lo ? others : lo, hi = others > hi ? others : hi), ...);
  return {truth, lo, hi, or_nan || std::isnan(truth)};
}

// Whether a double is within about 2^-40 of a float32 value, where ULPs are counted from.
bool is_near_float32(double value) {
  constexpr uint64_t kLowBits = (1U << 29U) - 1;
  constexpr uint64_t kNear = 1U << 12U;
  return ((std::bit_cast<uint64_t>(value) + kNear) & kLowBits) < 2 * kNear;
}

}  // namespace

Enclosure within_ulps(Wide truth, double ulps, DType dtype) {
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
  return truth > 0 ? Enclosure{truth, lo, hi} : Enclosure{truth, -hi, -lo};
}

Enclosure exact_product(const Enclosure& a, const Enclosure& b) {
  return spanning(a.truth * b.truth, a.or_nan || b.or_nan, a.lo * b.lo, a.lo * b.hi, a.hi * b.lo,
                  a.hi * b.hi);
}

Arithmetic::Arithmetic(DType dtype, const Accuracy& accuracy, bool has_ranges)
    : dtype_(is_integral(dtype) ? DType::Float32 : real_dtype(dtype)),
      accuracy_(accuracy),
      working_(float_limits(working_dtype(dtype_))),
      underflow_(accuracy.flush_subnormals ? working_.min_normal : working_.min_subnormal),
      has_ranges_(has_ranges) {
  if (accuracy.narrow_steps) *this = stepwise();
}

Arithmetic Arithmetic::in_dtype() const {
  Arithmetic narrow = *this;
  narrow.working_ = float_limits(dtype_);
  narrow.underflow_ =
      accuracy_.flush_subnormals ? narrow.working_.min_normal : narrow.working_.min_subnormal;
  return narrow;
}

Arithmetic Arithmetic::stepwise() const {
  if (!is_narrow(dtype_)) return *this;
  Arithmetic steps = in_dtype();
  for (double* ulps : {&steps.accuracy_.ulps, &steps.accuracy_.function_ulps})
    *ulps = 0.5 + *ulps * float_limits(DType::Float32).unit / steps.working_.unit;
  return steps;
}

Arithmetic Arithmetic::quick() const {
  Arithmetic quick = *this;
  quick.quick_ = working_dtype(dtype_) == DType::Float32;
  return quick;
}

Enclosure Arithmetic::read_altered(const Enclosure& x) const {
  if (accuracy_.saturate && !x.is_finite()) return unbounded(x.truth);
  const double min_normal = float_limits(dtype_).min_normal;
  const bool flushes = accuracy_.flush_subnormals && x.lo < min_normal && x.hi > -min_normal;
  return flushes ? hull(x, {0}) : x;
}

Enclosure Arithmetic::read_cast(const Element& x) const {
  const Enclosure given = x.enclosure();
  const auto cast_to = [](DType dtype, const Enclosure& y) {
    return Enclosure{round_to(y.truth, dtype), round_to(y.lo, dtype), round_to(y.hi, dtype)};
  };
  const DType working = working_dtype(dtype_);
  if (x.range != nullptr) {
    const Enclosure wide = hull(given, cast_to(working, given));
    return read(hull(wide, cast_to(dtype_, wide)));
  }
  if (round_to(given.truth, dtype_) == given.truth || std::isnan(given.truth)) return read(given);
  const Enclosure wide = cast_to(working, given);
  return hull(read(hull(cast_to(dtype_, given), cast_to(dtype_, wide))), wide);
}

Enclosure Arithmetic::read_factor(const Enclosure& x) const {
  Enclosure factor = read(x);
  if (!accuracy_.tf32 || !factor.is_finite()) return factor;
  const auto spacing = [&](Wide end) {
    return std::ldexp(Wide{accuracy_.factor_spacing()},
                      std::ilogb(std::max<Wide>(std::abs(end), working_.min_normal)));
  };
  factor.lo = std::floor(factor.lo / spacing(factor.lo)) * spacing(factor.lo);
  factor.hi = std::ceil(factor.hi / spacing(factor.hi)) * spacing(factor.hi);
  return factor.magnitude() > working_.max ? unbounded(x.truth) : factor;
}

Enclosure Arithmetic::scalar(Wide value) const {
  const Enclosure wide = hull(read(Enclosure{value}), {round_to(value, working_dtype(dtype_))});
  const Wide narrow = round_to(value, dtype_);
  const bool normal = std::isfinite(narrow) && std::abs(narrow) >= float_limits(dtype_).min_normal;
  return normal ? hull(wide, {narrow}) : wide;
}

Enclosure Arithmetic::stored(const Enclosure& x) const {
  if (!is_narrow(dtype_)) return x;
  const auto narrow = [&](Wide end) {
    const Wide kept = round_to(end, dtype_);
    return read(Enclosure{std::isfinite(kept) ? kept : end});
  };
  return hull(x, hull(narrow(x.lo), narrow(x.hi)));
}

Enclosure Arithmetic::widened(Enclosure x, Wide size, Wide roundings) const {
  const Wide reach = roundings * (working_.unit * size + underflow_);
  if (!std::isfinite(reach)) return std::isfinite(x.truth) ? unbounded(x.truth) : x;
  return {x.truth, x.lo - reach, x.hi + reach, x.or_nan, false, true};
}

Enclosure Arithmetic::rounded(Enclosure x, double ulps) const {
  const double steps = std::max(ulps, 0.5) * 2 * (quick_ ? kQuickMargin : 1);
  const auto reach = [&](Wide end) {
    return std::isfinite(end) ? steps * (working_.unit * std::abs(end) + underflow_) : 0;
  };
  const Wide lo = x.lo - reach(x.lo);
  const Wide hi = x.hi + reach(x.hi);
  return {x.truth,
          x.lo >= 0 && lo < 0 ? 0 : lo,
          x.hi <= 0 && hi > 0 ? 0 : hi,
          x.or_nan,
          x.integer_valued,
          true};
}

[[gnu::flatten]] Enclosure Arithmetic::add(const Enclosure& a, const Enclosure& b) const {
  const Wide truth = a.truth + b.truth;
  const bool overflows_both_ways =
      std::max(a.hi, b.hi) > working_.max && std::min(a.lo, b.lo) < -working_.max;
  const bool excused = overflows_both_ways && (has_ranges_ || !(std::abs(truth) <= working_.max));
  Enclosure sum = spanning(truth, a.or_nan || b.or_nan || excused, a.lo + b.lo, a.hi + b.hi);
  if (excused && (has_ranges_ || !std::isnan(truth))) sum = unbounded(truth);
  return rounded(sum, accuracy_.ulps);
}

[[gnu::flatten]] Enclosure Arithmetic::mul(const Enclosure& a, const Enclosure& b) const {
  return rounded(exact_product(a, b), accuracy_.ulps);
}

[[gnu::flatten]] Enclosure Arithmetic::div(const Enclosure& a, const Enclosure& b) const {
  const Wide truth = a.truth / b.truth;
  if (b.lo < 0 && b.hi >= 0) return unbounded(truth);
  const Enclosure quotient =
      spanning(truth, a.or_nan || b.or_nan, a.lo / b.lo, a.lo / b.hi, a.hi / b.lo, a.hi / b.hi);
  return rounded(quotient, 2 * accuracy_.ulps);
}

Enclosure Arithmetic::sqrt(const Enclosure& x) const {
  const Wide lo = x.hi < 0 ? x.hi : std::max<Wide>(x.lo, 0);
  return rounded(spanning(std::sqrt(x.truth), x.or_nan || x.lo < 0, std::sqrt(lo), std::sqrt(x.hi)),
                 accuracy_.ulps);
}

Wide Arithmetic::value_of(MathFunction function, Wide x) const {
  if (quick_ && function.quick != nullptr) {
    const double value = function.quick(static_cast<double>(x));
    if (std::isnormal(value) && !is_near_float32(value)) return value;
  }
  return function.wide(x);
}

[[gnu::flatten]] Enclosure Arithmetic::apply(MathFunction function, const Enclosure& x) const {
  const Wide truth = value_of(function, x.truth);
  const auto at = [&](Wide end) { return end == x.truth ? truth : value_of(function, end); };
  return rounded(spanning(truth, x.or_nan, at(x.lo), at(x.hi)), accuracy_.function_ulps);
}

// The constant and the product are each rounded once.
Enclosure Arithmetic::exponent(const Enclosure& x) const {
  return accuracy_.exp_by_exp2 ? rounded(x, 1) : x;
}

Enclosure Arithmetic::pow(const Enclosure& base, const Enclosure& exponent) const {
  const Enclosure x = absolute(base);
  const Enclosure power =
      rounded(spanning(std::pow(x.truth, exponent.truth), x.or_nan || exponent.or_nan,
                       std::pow(x.lo, exponent.lo), std::pow(x.lo, exponent.hi),
                       std::pow(x.hi, exponent.lo), std::pow(x.hi, exponent.hi)),
              accuracy_.function_ulps);
  const bool by_exp2 = accuracy_.exp_by_exp2 && x.hi > 0 && power.is_finite();
  return by_exp2 ? hull(power, exp(mul(exponent, log(x.lo > 0 ? x : Enclosure{x.hi})))) : power;
}

Enclosure Arithmetic::sigmoid(const Enclosure& x) const {
  Enclosure power = exp(-x);
  if (power.hi > working_.max) power.hi = INFINITY;
  return clamped(div({1}, add({1}, power)), 0, 1);
}

Enclosure Arithmetic::function_value(Wide truth) const {
  // The reference is itself a little off, so it cannot settle a near tie.
  double ulps = std::max(accuracy_.function_ulps, 0.51);
  // value_of() keeps a double away from the float32 values, where a whole number of ULPs ends.
  if (quick_ && ulps != std::trunc(ulps)) ulps *= kQuickMargin;
  Enclosure bound = within_ulps(truth, ulps, dtype_);
  bound.either_zero = true;
  return bound;
}

Enclosure Arithmetic::function(MathFunction function, const Enclosure& x) const {
  return monotonic(x, [&](Wide at) { return function_value(value_of(function, at)); });
}

Enclosure Arithmetic::sinusoid(MathFunction function, const Enclosure& x) const {
  const Wide truth = value_of(function, x.truth);
  if (x.is_point()) return function_value(truth);
  if (!x.is_finite()) return unbounded(truth);
  const Wide radius = std::max(x.hi - x.truth, x.truth - x.lo);
  const Enclosure values = clamped({truth, truth - radius, truth + radius}, -1, 1);
  return monotonic(values, [&](Wide value) { return function_value(value); });
}

}  // namespace opsieve
