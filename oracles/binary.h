// The elementwise family, for two operands. An operator gives the arithmetic of one element; the
// family does promotion, broadcasting, the ways of reading an operand, and the cast to `out`.
#pragma once

#include <optional>

#include "oracles/operator.h"

namespace opsieve {

// Where a real result may lie in working precision. The family rounds the ends to the dtype.
struct Bound {
  Wide truth = 0;
  Wide lo = truth;
  Wide hi = truth;
  bool or_nan = false;
  bool whole = false;  // a whole number, and a zero of either sign
};

// What an element's rule may need to know of the call.
struct Precision {
  DType dtype = DType::Float32;  // the common one
  Rules rules;
  bool scalar_second = false;  // the second operand is a Python number or is on the host
};

// The values of working precision within `ulps` of the truth, and with its sign. Up to half an ULP
// this is correct rounding.
Bound within_ulps(Wide truth, double ulps, DType dtype);

struct BinaryRule {
  bool promotes_integers = false;  // to float32
  bool takes_bool = true;
  // `scalar OP tensor` is tensor.reciprocal() * scalar.
  bool reflects_by_reciprocal = false;
  // Nothing where the result is unspecified. The family wraps it to the dtype.
  std::optional<int64_t> (*integer)(int64_t a, int64_t b, DType dtype) = nullptr;
  Bound (*real)(Wide a, Wide b, const Precision& precision) = nullptr;
  // The result in plain float64 arithmetic where that is sure to be accepted, else NaN. It makes
  // judging fast.
  double (*plain)(double a, double b) = nullptr;
  // Null if complex operands have no meaning. A result that is not finite is unspecified.
  WideComplex (*complex)(WideComplex a, WideComplex b) = nullptr;
};

// Completes the declaration of an elementwise operator. `rule_for` picks by the arguments.
Operator binary(Operator op, const BinaryRule& (*rule_for)(const Args& args));

std::unique_ptr<Reference> make_binary_reference(const Context& context, const BinaryRule& rule);

}  // namespace opsieve
