// The bound of a product of any number of factors, in any order.
#pragma once

#include <span>

#include "numerics/arithmetic.h"

namespace opsieve {

class Product {
 public:
  void multiply(const Enclosure& factor);
  void multiply(const Product& other);

  // Within one rounding for each factor other than ±1. A partial product may underflow, and the
  // great factors then magnify what was lost. If one may overflow while the answer does not, any
  // value passes, since that depends on the order alone.
  Enclosure total(const Arithmetic& math) const;
  // No partial product is greater.
  Wide greatest() const { return greatest_; }

 private:
  Enclosure exact_{1};
  Wide greatest_ = 1;
  Wide least_ = 1;  // of the partial products that are not zero
  int64_t roundings_ = 0;
  bool has_zero_ = false;
};

// The derivative of a product by each factor: the product of the others, or the stored product of
// all divided by that factor.
std::vector<Enclosure> products_of_others(const Arithmetic& math,
                                          std::span<const Enclosure> factors);

}  // namespace opsieve
