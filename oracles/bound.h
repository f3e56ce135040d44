// Where a real result may lie, and the arithmetic that carries rounding error through a formula.
#pragma once

#include "core/number.h"
#include "oracles/profile.h"

namespace opsieve {

// In working precision, without its overflow. The ends are rounded to the result's dtype last.
struct Bound {
  Wide truth = 0;
  Wide lo = truth;
  Wide hi = truth;
  bool or_nan = false;
  bool whole = false;     // a whole number, and a zero of either sign
  bool signless = false;  // a zero of either sign

  Wide magnitude() const { return std::max(-lo, hi); }
  Bound operator-() const { return {-truth, -hi, -lo, or_nan, whole, signless}; }
};

inline Bound unknown_bound(Wide truth) { return {truth, -INFINITY, INFINITY, true}; }
// Both, and all between. The truth is the first's.
Bound hull(const Bound& a, const Bound& b);
// For what is known to lie between `lo` and `hi`.
Bound confined(Bound x, Wide lo, Wide hi);

// The values of working precision within `ulps` of the truth, and with its sign. Up to half an ULP
// this is correct rounding.
Bound within_ulps(Wide truth, double ulps, DType dtype);

// A wide result may have been rounded onto a tie between two float64 values. Moving it toward the
// exact one, by the sign of `excess(result)`, keeps the second rounding right.
Wide off_tie(Wide result, DType dtype, auto excess) {
  const Wide nearest = static_cast<double>(result);
  const Wide other = 2 * result - nearest;
  if (dtype != DType::Float64 || result == nearest || other != static_cast<double>(other))
    return result;
  const Wide side = excess(result);
  return side == 0 ? result : std::nextafter(result, side * INFINITY);
}

// Interval arithmetic in which each step may round as the profile allows. An intermediate may
// underflow. It may not overflow unless the answer does too.
class Arithmetic {
 public:
  Arithmetic(DType dtype, const Rules& rules) : Arithmetic(dtype, rules, working_dtype(dtype)) {}
  Arithmetic(DType dtype, const Rules& rules, DType working);

  const Rules& rules() const { return rules_; }
  DType dtype() const { return dtype_; }
  const FloatLimits& working() const { return working_; }
  // The least step: the subnormal spacing, or what flushing loses.
  Wide floor() const { return floor_; }

  // An element of a tensor, which the device may flush or saturate.
  Bound read(Wide element) const {
    return as_stored_ ? Bound{element} : read_on_the_device(element);
  }
  // A Python number: exact, in working precision, or in 16 bits while it is normal there.
  Bound scalar(Wide value) const;
  // An intermediate that a kernel may keep in a tensor of the dtype.
  Bound stored(const Bound& x) const;
  // With the error of so many roundings of numbers of this size.
  Bound blurred(Bound x, Wide size, Wide roundings) const;

  Bound add(const Bound& a, const Bound& b) const;
  Bound sub(const Bound& a, const Bound& b) const { return add(a, -b); }
  Bound mul(const Bound& a, const Bound& b) const;
  // Directly, or by a reciprocal.
  Bound div(const Bound& a, const Bound& b) const;
  Bound sqrt(const Bound& x) const;
  // The true value of a function such as sin, within the profile's ULPs for functions.
  Bound of_function(Wide truth) const;
  // A function that only rises or only falls, likewise.
  Bound apply(Wide (*function)(Wide), const Bound& x) const;
  Bound exp(const Bound& x) const { return apply(expl, x); }
  Bound log(const Bound& x) const { return apply(logl, confined(x, 0, INFINITY)); }

 private:
  Bound read_on_the_device(Wide element) const;
  // No rounding changes a sign.
  Bound rounded(Bound x, double ulps) const;

  DType dtype_;
  Rules rules_;
  FloatLimits working_;
  Wide floor_;
  bool as_stored_;
};

}  // namespace opsieve
