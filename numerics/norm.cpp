#include "numerics/norm.h"

#include "numerics/sum.h"

namespace opsieve {

Enclosure p_norm(const Arithmetic& math, std::span<const Enclosure> vector, Wide p) {
  if (std::isinf(p)) {
    Enclosure extreme{p > 0 ? 0 : INFINITY};
    for (const Enclosure& x : vector) extreme = (p > 0 ? maximum : minimum)(extreme, absolute(x));
    return extreme;
  }
  Sum sum(math, std::ssize(vector));
  for (const Enclosure& x : vector) {
    const Enclosure size = absolute(x);
    sum.add(p == 0   ? Enclosure{Wide(size.truth != 0), Wide(size.lo != 0), Wide(size.hi != 0)}
            : p == 1 ? size
            : p == 2 ? math.square(x)
                     : math.pow(size, math.scalar(p)));
  }
  Enclosure total = sum.total();
  if (!std::isnan(total.lo)) total = clamped(total, 0, INFINITY);
  if (p == 0 || p == 1) return total;
  return p == 2 ? math.sqrt(total) : math.pow(total, math.constant(1 / p));
}

Enclosure p_norm_slope(const Arithmetic& math, const Enclosure& x, const Enclosure& norm, Wide p) {
  if (p == 1) return sign_of(x);
  if (p == 2) return math.div(x, norm);
  if (p < 1 && x.contains_zero()) return unbounded(0);
  const Enclosure exponent = math.scalar(p - 1);
  return exact_product(sign_of(x), math.div(math.pow(x, exponent), math.pow(norm, exponent)));
}

Enclosure sign_of(const Enclosure& x) {
  const auto sign = [](Wide end) { return Wide((end > 0) - (end < 0)); };
  return {sign(x.truth), sign(x.lo), sign(x.hi), false, false, true};
}

}  // namespace opsieve
