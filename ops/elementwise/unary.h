// The elementwise family, for one operand.
#pragma once

#include "ops/gradient/pointwise.h"

namespace opsieve {

struct UnaryRule {
  // A formula over `context.math`. monotonic() makes one from a bound for a single value.
  std::function<Enclosure(const Enclosure& x, const Context& context)> real;
  // Null if integers are computed in float32. The family wraps the result to the dtype.
  int64_t (*integer)(int64_t x) = nullptr;
  // The true value, and a magnitude: the error may be 4u times that. Null if there is no oracle.
  ComplexBound (*complex)(WideComplex x) = nullptr;
  bool complex_gives_real = false;
  bool rounds_once = false;  // as IEEE 754 has it, so its rounding should favour neither side
};

// Completes the declaration. An operator of torch.nn.functional takes floats alone, and has no
// other call forms. One with a `source` takes floats alone too.
Operator unary(Operator op, const UnaryRule& rule, Slope slope = nullptr,
               std::optional<Domain> domain = {});

// For Hints::landmark: where exp overflows, turns subnormal and vanishes, and is lost beside 1.
double exp_edges(int64_t k, const FloatLimits& f);

}  // namespace opsieve
