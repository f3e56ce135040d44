// Real numbers in MPFR, with so many bits that sums and products of float64 values are exact.
#pragma once

#include <mpfr.h>

#include <algorithm>
#include <cmath>

#include "core/dtype.h"

namespace opsieve {

class Exact {
 public:
  Exact(double value = 0) {
    mpfr_init2(value_, 4400);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Exact(const Exact& other) : Exact() { *this = other; }
  Exact& operator=(const Exact& other) {
    if (this != &other) mpfr_set(value_, other.value_, MPFR_RNDN);
    return *this;
  }
  ~Exact() { mpfr_clear(value_); }

  friend Exact operator+(const Exact& a, const Exact& b) { return of(mpfr_add, a, b); }
  friend Exact operator-(const Exact& a, const Exact& b) { return of(mpfr_sub, a, b); }
  friend Exact operator*(const Exact& a, const Exact& b) { return of(mpfr_mul, a, b); }
  friend Exact operator/(const Exact& a, const Exact& b) { return of(mpfr_div, a, b); }
  Exact sqrt() const { return of(mpfr_sqrt, *this); }
  Exact floor() const { return of(mpfr_rint_floor, *this); }
  Exact trunc() const { return of(mpfr_rint_trunc, *this); }

  // Correctly rounded to a float dtype, with its subnormals and its overflow.
  double to(DType dtype) const {
    if (mpfr_regular_p(value_) == 0) return mpfr_get_d(value_, MPFR_RNDN);
    const FloatLimits& limits = float_limits(dtype);
    const long spacing =
        std::max<long>(mpfr_get_exp(value_) - limits.digits, std::ilogb(limits.min_subnormal));
    Exact steps;
    mpfr_mul_2si(steps.value_, value_, -spacing, MPFR_RNDN);
    mpfr_rint(steps.value_, steps.value_, MPFR_RNDN);
    mpfr_mul_2si(steps.value_, steps.value_, spacing, MPFR_RNDN);
    const double rounded = mpfr_get_d(steps.value_, MPFR_RNDN);
    return std::abs(rounded) > limits.max ? std::copysign(INFINITY, rounded) : rounded;
  }

 private:
  template <typename Function, typename... Operands>
  static Exact of(Function function, const Operands&... operands) {
    Exact result;
    function(result.value_, operands.value_..., MPFR_RNDN);
    return result;
  }

  mpfr_t value_;
};

}  // namespace opsieve
