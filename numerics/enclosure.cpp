#include "numerics/enclosure.h"

#include <algorithm>

namespace opsieve {

Enclosure hull(const Enclosure& a, const Enclosure& b) {
  return {.truth = a.truth,
          .lo = std::fmin(a.lo, b.lo),
          .hi = std::fmax(a.hi, b.hi),
          .or_nan = a.or_nan || b.or_nan || std::isnan(a.lo) || std::isnan(b.lo),
          .either_zero = true};
}

Enclosure clamped(Enclosure x, Wide lo, Wide hi) {
  x.lo = std::clamp(x.lo, lo, hi);
  x.hi = std::clamp(x.hi, lo, hi);
  return x;
}

Enclosure absolute(const Enclosure& x) {
  if (std::isnan(x.lo)) return x;
  const Wide least = x.contains_zero() ? 0 : std::min(std::abs(x.lo), std::abs(x.hi));
  return {std::abs(x.truth), least, std::abs(x.magnitude()), x.or_nan};
}

Enclosure maximum(const Enclosure& a, const Enclosure& b) {
  const auto greater = [](Wide x, Wide y) { return y > x || std::isnan(y) ? y : x; };
  return {.truth = greater(a.truth, b.truth),
          .lo = greater(a.lo, b.lo),
          .hi = greater(a.hi, b.hi),
          .or_nan = a.or_nan || b.or_nan,
          .either_zero = true};
}

Corners::Corners(const Enclosure& x) : values_{x.lo, x.hi}, count_(x.is_point() ? 1 : 2) {
  if (x.is_point()) return;
  if (x.contains_zero()) {
    for (const Wide zero : {-0.0L, 0.0L}) values_[count_++] = zero;
  }
  if (x.or_nan) values_[count_++] = NAN;
}

Enclosure with_corner(const Enclosure& all, Enclosure at_corner) {
  // A ULP doubles at each power of two. So a result just past one may be allowed more error toward
  // zero than the corner just before it, by at most the width of the corner's own bound.
  const Wide width = at_corner.hi - at_corner.lo;
  if (std::isfinite(width) && at_corner.lo > 0) at_corner.lo = std::max(at_corner.lo - width, 0.0L);
  if (std::isfinite(width) && at_corner.hi < 0) at_corner.hi = std::min(at_corner.hi + width, 0.0L);
  return hull(hull(all, at_corner), {at_corner.truth});
}

}  // namespace opsieve
