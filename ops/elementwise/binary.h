// The elementwise family, for two operands. An operator gives the arithmetic of one element; the
// family does promotion, broadcasting, the ways of reading an operand, and the cast to `out`.
#pragma once

#include <optional>

#include "ops/gradient/pointwise.h"

namespace opsieve {

// What an element's rule may need to know of the call.
struct Precision {
  DType dtype = DType::Float32;  // the common one
  Accuracy accuracy;
  bool scalar_second = false;  // the second operand is a Python number or is on the host
  Number factor;               // the argument `alpha`
  Arithmetic math{dtype, accuracy};
};

struct BinaryRule {
  bool promotes_integers = false;  // to float32
  bool takes_bool = true;
  bool compares = false;  // the result is a bool, which the functions below give as 0 or 1
  // `scalar OP tensor` is tensor.reciprocal() * scalar.
  bool reflects_by_reciprocal = false;
  // Nothing where the result is unspecified. The family wraps it to the dtype.
  std::optional<int64_t> (*integer)(int64_t a, int64_t b, const Precision& precision) = nullptr;
  Enclosure (*real)(Wide a, Wide b, const Precision& precision) = nullptr;
  // Whether, over these ranges, `real` is monotonic in each operand as long as no sign changes. The
  // family then bounds it by its corners. Otherwise, or if this is null, a range gives no bound.
  bool (*is_monotonic)(const Enclosure& a, const Enclosure& b) = nullptr;
  // The result in plain float64 arithmetic where that is sure to be accepted, else NaN. It makes
  // judging fast.
  double (*plain)(double a, double b) = nullptr;
  // The true value, and a magnitude: the error may be 4u times that. Null if complex operands have
  // no meaning. A result that is not finite is unspecified.
  ComplexBound (*complex)(WideComplex a, WideComplex b, const Precision& precision) = nullptr;
  // Adds the operator's own conditions to a plan that has its common dtype.
  void (*amend)(const Case& c, Plan& plan) = nullptr;
};

// For BinaryRule::is_monotonic.
inline bool always_monotonic(const Enclosure& /*a*/, const Enclosure& /*b*/) { return true; }

// Which operands may be Python numbers.
enum class Scalars : uint8_t { Neither, Second, Either };

// Completes the declaration of an elementwise operator. `rule_for` picks by the arguments.
Operator binary(Operator op, const std::function<const BinaryRule&(const Args&)>& rule_for,
                Scalars scalars = Scalars::Either);
// `rule` is a constant.
inline Operator binary(Operator op, const BinaryRule& rule, Scalars scalars = Scalars::Either) {
  return binary(
      std::move(op), [kept = &rule](const Args&) -> const BinaryRule& { return *kept; }, scalars);
}

inline Operator with_domains(Operator op, Domain first, Domain second) {
  op.slots[0].domain = first;
  op.slots[1].domain = second;
  return op;
}

std::unique_ptr<Reference> make_binary_reference(const Context& context, const BinaryRule& rule);

}  // namespace opsieve
