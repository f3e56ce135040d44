// Interval arithmetic that carries rounding error through a formula.
#pragma once

#include "numerics/accuracy.h"
#include "numerics/enclosed_tensor.h"

namespace opsieve {

// The values of working precision that are within `ulps` of the true value and have its sign. Up to
// half a ULP this is correct rounding.
Enclosure within_ulps(Wide truth, double ulps, DType dtype);

// A long double result may have been rounded onto a tie between two float64 values, and would then
// round the wrong way a second time. This moves it one step toward the exact result.
// `residual(result)` has the sign of the exact result minus `result`.
Wide off_tie(Wide result, DType dtype, auto residual) {
  const Wide nearest = static_cast<double>(result);
  const Wide other = 2 * result - nearest;
  if (dtype != DType::Float64 || result == nearest || other != static_cast<double>(other))
    return result;
  const Wide side = residual(result);
  return side == 0 ? result : std::nextafter(result, side * INFINITY);
}

// A function of the C library, such as {expl, exp}.
struct MathFunction {
  Wide (*wide)(Wide);
  double (*quick)(double) = nullptr;  // the same in double, for Arithmetic::quick()
};

// Each step may round as the profile allows. An intermediate may underflow. It may not overflow
// unless the answer does too.
class Arithmetic {
 public:
  // `has_ranges` says that some element of the call's inputs is an interval.
  Arithmetic(DType dtype, const Accuracy& accuracy, bool has_ranges = false);
  // The same for a kernel that rounds each step to the dtype, even if that has 16 bits.
  Arithmetic in_dtype() const;
  // The same for a formula whose steps are operators of their own, as most of autograd's are. Each
  // computes in working precision, and rounds its result to the dtype.
  Arithmetic stepwise() const;
  // The same with functions computed in double, where working precision is float32. Its enclosures
  // lie just inside this one's, so they can accept a value but cannot reject it.
  Arithmetic quick() const;

  const Accuracy& accuracy() const { return accuracy_; }
  DType dtype() const { return dtype_; }
  const FloatLimits& working() const { return working_; }
  bool is_quick() const { return quick_; }
  bool has_ranges() const { return has_ranges_; }
  // Whether the device neither flushes nor saturates what it reads.
  bool reads_exactly() const { return !accuracy_.flush_subnormals && !accuracy_.saturate; }
  // The most that one underflow loses: the subnormal spacing, or what flushing drops.
  Wide underflow() const { return underflow_; }

  // An element of an input, which the device may flush or saturate.
  Enclosure read(const Enclosure& x) const { return reads_exactly() ? x : read_altered(x); }
  Enclosure read(const Element& x) const { return read(x.enclosure()); }
  // The same for an input of another dtype, cast to this one or straight to working precision.
  Enclosure read_cast(const Element& x) const;
  // The same for an operand of a matrix product, which may be rounded or truncated to TF32.
  Enclosure read_factor(const Enclosure& x) const;
  // A Python number: exact, in working precision, or in 16 bits while it is normal there.
  Enclosure scalar(Wide value) const;
  // An intermediate that a kernel may keep in a tensor of the dtype.
  Enclosure stored(const Enclosure& x) const;
  // With the error of so many roundings of numbers of this size.
  Enclosure widened(Enclosure x, Wide size, Wide roundings) const;
  // With the error of so many roundings of its own value.
  Enclosure widened(const Enclosure& x, Wide roundings) const {
    return widened(x, x.magnitude(), roundings);
  }

  Enclosure add(const Enclosure& a, const Enclosure& b) const;
  Enclosure sub(const Enclosure& a, const Enclosure& b) const { return add(a, -b); }
  Enclosure mul(const Enclosure& a, const Enclosure& b) const;
  // Directly, or by a reciprocal.
  Enclosure div(const Enclosure& a, const Enclosure& b) const;
  Enclosure square(const Enclosure& x) const { return mul(absolute(x), absolute(x)); }
  Enclosure sqrt(const Enclosure& x) const;
  // A constant of a formula, which is rounded.
  Enclosure constant(Wide value) const { return rounded({value}, 0.5); }
  // a + weight·(b - a), from either end.
  Enclosure lerp(const Enclosure& a, const Enclosure& b, const Enclosure& weight) const {
    const Enclosure gap = sub(b, a);
    return hull(add(a, mul(weight, gap)), sub(b, mul(sub({1}, weight), gap)));
  }
  // total + bias. The bias may be the first term of the sum, and be rounded in each addition.
  Enclosure add_bias(const Enclosure& total, const Enclosure& bias, Wide additions) const {
    return add(total, widened(bias, additions));
  }

  // Functions as steps of a formula, within the profile's ULPs for functions. `function` must be
  // monotonic.
  Enclosure apply(MathFunction function, const Enclosure& x) const;
  Enclosure exp(const Enclosure& x) const { return apply({expl, ::exp}, exponent(x)); }
  // The argument of an exp, which under some profiles is multiplied by a rounded log2(e).
  Enclosure exponent(const Enclosure& x) const;
  Enclosure log(const Enclosure& x) const { return apply({logl}, clamped(x, 0, INFINITY)); }
  // For a base that is not negative.
  Enclosure pow(const Enclosure& base, const Enclosure& exponent) const;
  // 1 / (1 + exp(-x)), where the exp may overflow.
  Enclosure sigmoid(const Enclosure& x) const;

  // Functions as the whole of an operator. These count ULPs exactly, so they are up to twice as
  // tight as apply(). This one takes the function's true value.
  Enclosure function_value(Wide truth) const;
  // `function` must be monotonic on each side of zero.
  Enclosure function(MathFunction function, const Enclosure& x) const;
  // For sine and cosine, whose values and slopes are between -1 and 1.
  Enclosure sinusoid(MathFunction function, const Enclosure& x) const;

 private:
  Enclosure read_altered(const Enclosure& x) const;
  Wide value_of(MathFunction function, Wide x) const;
  // No rounding changes a sign.
  Enclosure rounded(Enclosure x, double ulps) const;

  DType dtype_;
  Accuracy accuracy_;
  FloatLimits working_;
  Wide underflow_;
  bool has_ranges_;
  bool quick_ = false;
};

// a·b with no rounding.
Enclosure exact_product(const Enclosure& a, const Enclosure& b);

}  // namespace opsieve
