// An enclosure is the true value of a result, and the interval in which a correct device's value
// lies. The functions here are exact: arithmetic.h has those that add rounding error.
#pragma once

#include <array>

#include "core/number.h"

namespace opsieve {

// The ends are not yet rounded to the result's dtype, and they do not overflow with it. If they are
// NaN, the result is NaN for certain.
struct Enclosure {
  Wide truth = 0;
  Wide lo = truth;
  Wide hi = truth;
  bool or_nan = false;          // NaN passes too
  bool integer_valued = false;  // only whole numbers pass, and a zero of either sign
  bool either_zero = false;     // where a zero passes, its sign does not matter

  Wide magnitude() const { return std::max(-lo, hi); }
  bool is_finite() const { return !or_nan && std::isfinite(truth + lo + hi); }
  bool contains_zero() const { return lo <= 0 && hi >= 0; }
  // Whether it is one value. A zero of unknown sign is two, since their reciprocals differ.
  bool is_point() const {
    return std::isnan(lo) ||
           (lo == truth && hi == truth && !or_nan && !(lo == 0 && (either_zero || integer_valued)));
  }
  Enclosure operator-() const { return {-truth, -hi, -lo, or_nan, integer_valued, either_zero}; }
};

inline Enclosure unbounded(Wide truth) { return {truth, -INFINITY, INFINITY, true}; }
// Both, and all between. The true value is the first's.
Enclosure hull(const Enclosure& a, const Enclosure& b);
// For a value that is known to lie between `lo` and `hi`.
Enclosure clamped(Enclosure x, Wide lo, Wide hi);
Enclosure absolute(const Enclosure& x);
// NaN wins, and -0 ties with 0.
Enclosure maximum(const Enclosure& a, const Enclosure& b);
inline Enclosure minimum(const Enclosure& a, const Enclosure& b) { return -maximum(-a, -b); }

// The values at which a function is evaluated to bound it over an enclosure, if it is monotonic on
// each side of zero: the two ends, both zeros if they are inside, and NaN if that may occur.
class Corners {
 public:
  explicit Corners(const Enclosure& x);

  const Wide* begin() const { return values_.data(); }
  const Wide* end() const { return values_.data() + count_; }

 private:
  std::array<Wide, 5> values_;
  size_t count_ = 0;
};

// Widens `all` to hold a function's bound at one corner, and its bounds just inside that corner.
Enclosure with_corner(const Enclosure& all, Enclosure at_corner);

// Extends a bound from points to enclosures. `at(Wide)` gives the enclosure of the result for one
// value, and the result must be monotonic on each side of zero.
Enclosure monotonic(const Enclosure& x, auto at) {
  Enclosure all = at(x.truth);
  if (x.is_point()) return all;
  for (const Wide corner : Corners(x)) all = with_corner(all, at(corner));
  return all;
}

// The same for two operands: monotonic in each while the other is fixed and no sign changes.
Enclosure monotonic(const Enclosure& a, const Enclosure& b, auto at) {
  Enclosure all = at(a.truth, b.truth);
  for (const Wide x : Corners(a)) {
    for (const Wide y : Corners(b)) all = with_corner(all, at(x, y));
  }
  return all;
}

}  // namespace opsieve
