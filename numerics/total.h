#pragma once

#include <functional>

#include "numerics/accepted.h"
#include "numerics/sum.h"

namespace opsieve {

// A Sum for any dtype: integers wrap, and a complex sum is one of each part.
class Total {
 public:
  // Which of a Sum's bounds applies, such as &Sum::running_total.
  using Bound = std::function<Enclosure(const Sum&)>;

  // `terms` is as for a Sum.
  Total(const Arithmetic& math, DType dtype, int64_t terms = 0)
      : math_(math), dtype_(dtype), re_(math, is_complex(dtype) ? 0 : terms), im_(math) {}

  void add(const Element& x) {
    if (is_integral(dtype_)) {
      integer_ = wrap_to(wrapping_sum(integer_, x.value.integer), dtype_);
      return;
    }
    re_.add(x);
    if (is_complex(dtype_)) im_.add(Element{Number::of_float(x.value.im)});
  }
  // A complex element takes only a factor of 1.
  void add_scaled(const Element& x, const Number& factor) {
    if (factor.wide() == 1) return add(x);
    if (is_integral(dtype_))
      return add({Number::of_int(wrapping_product(x.value.integer, factor.integer))});
    re_.add(math_.mul(math_.scalar(factor.wide()), math_.read(x)));
  }
  void note_running_total();

  DType dtype() const { return dtype_; }
  // Each of these is for one category of dtype.
  int64_t integer() const { return integer_; }
  const Sum& real() const { return re_; }
  ComplexBound complex(const Bound& bound) const;

 private:
  const Arithmetic& math_;
  DType dtype_;
  int64_t integer_ = 0;
  Sum re_;
  Sum im_;
};

}  // namespace opsieve
