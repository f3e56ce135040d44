#include "numerics/product.h"

#include <algorithm>

namespace opsieve {

void Product::multiply(const Enclosure& factor) {
  const Enclosure size = absolute(factor);
  exact_ = exact_product(exact_, factor);
  greatest_ *= std::fmax(size.hi, 1);
  if (size.hi != 0) least_ *= std::fmin(size.lo, 1);
  roundings_ += size.lo != 1 || size.hi != 1;
  has_zero_ |= size.hi == 0;
}

void Product::multiply(const Product& other) {
  exact_ = exact_product(exact_, other.exact_);
  greatest_ *= other.greatest_;
  least_ *= other.least_;
  roundings_ += other.roundings_;
  has_zero_ |= other.has_zero_;
}

Enclosure Product::total(const Arithmetic& math) const {
  const FloatLimits& working = math.working();
  const Wide growth = std::expm1(2 * working.unit * math.accuracy().ulps * roundings_);
  const bool may_overflow = greatest_ * (1 + growth) > working.max;
  if (has_zero_)
    return {.or_nan = may_overflow || std::isnan(exact_.truth) || exact_.or_nan,
            .either_zero = true};
  const bool may_underflow = least_ < working.min_normal * (1 + growth);
  if (may_overflow && (may_underflow || least_ < 1)) return unbounded(exact_.truth);
  if (!exact_.is_finite()) return exact_;
  const Wide lost =
      may_underflow ? std::min<Wide>(roundings_, 1 << 10) * math.underflow() * greatest_ : 0;
  const Wide reach = growth * exact_.magnitude() + lost;
  return {exact_.truth, exact_.lo - reach, exact_.hi + reach, false, false, true};
}

std::vector<Enclosure> products_of_others(const Arithmetic& math,
                                          std::span<const Enclosure> factors) {
  std::vector<Product> after(factors.size() + 1);
  for (size_t i = factors.size(); i-- > 0;) (after[i] = after[i + 1]).multiply(factors[i]);
  const Arithmetic steps = math.stepwise();
  const Enclosure all = math.stored(after[0].total(math));
  const bool divides = std::ranges::none_of(factors, &Enclosure::contains_zero);
  std::vector<Enclosure> others;
  Product before;
  for (size_t i = 0; i < factors.size(); ++i) {
    Product rest = before;
    rest.multiply(after[i + 1]);
    Enclosure y = steps.widened(rest.total(math), rest.total(math).magnitude(), 3);
    y = steps.widened(y, 0, rest.greatest());
    if (divides) y = hull(y, steps.div(all, factors[i]));
    others.push_back(after[0].greatest() > steps.working().max ? unbounded(y.truth) : y);
    before.multiply(factors[i]);
  }
  return others;
}

}  // namespace opsieve
