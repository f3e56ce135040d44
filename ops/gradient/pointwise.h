// The gradient rule of an elementwise operator, from its derivative at one place.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

// The operands at one place of the result.
struct Point {
  const Backward& call;
  const Arithmetic& steps;  // in the least precise dtype among the operands
  std::array<Enclosure, 4> operands;
  Enclosure grad;
  size_t by = 0;  // the operand that the derivative is taken by

  const Enclosure& x() const { return operands[0]; }
  const Enclosure& operator[](size_t input) const { return operands[input]; }
  // An argument that is a number.
  Enclosure arg(std::string_view name) const {
    return call.math.scalar(number_of(call.c, name).wide());
  }
  // The result as the forward pass stored it. ATen's backward operator may be handed it as x.
  bool is_result() const { return call.saved("result") != nullptr; }
  Enclosure result(const Enclosure& computed) const {
    return is_result() ? x() : call.math.stored(computed);
  }

  // A slope whose `factor` may be multiplied in last, after the rest has met the incoming gradient
  // and underflowed.
  Enclosure with_last_factor(const Enclosure& slope, const Enclosure& factor) const;

  // `below` or `above`, by the side of `edge` that x is on. At the edge it is any subgradient, or
  // the one that PyTorch documents.
  Enclosure sided(const Enclosure& x, const Enclosure& edge, const Enclosure& below,
                  const Enclosure& above, std::optional<Wide> documented = {}) const;
};

// The operands of a forward formula at one place after another: tensors, numbers, or 0 for None.
class Places {
 public:
  Places(const Context& context, const Shape& shape);
  const std::array<Enclosure, 4>& next();

 private:
  const Context& context_;
  std::vector<BroadcastReader> readers_;
  std::array<Enclosure, 4> operands_;
};

using Slope = std::function<Enclosure(const Point&)>;

// It serves a loss too, whose `reduction` adds up such elements.
// Where an operand is not finite the gradient is undefined, unless the operator only `copies` it.
GradientRule pointwise(Slope slope, bool copies = false);

inline GradientRule constant_slope(Wide slope) {
  return pointwise([=](const Point&) { return Enclosure{slope}; }, true);
}

}  // namespace opsieve
