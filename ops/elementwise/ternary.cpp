// lerp, addcmul and addcdiv: the steps of an optimizer.
#include "ops/declarations.h"
#include "ops/gradient/pointwise.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

using Operands = std::array<Enclosure, 4>;

Plan plan_ternary(const Case& c) {
  if (!conforms(c)) return kBadShapes;
  const std::optional<DType> common = result_type(c);
  if (!common || category(*common) != Category::Float)
    return {.meaningless = "it takes real floats"};
  const Number* number = c.number(c.inputs.size() - 1);
  Plan plan{.may_raise = number != nullptr && !converts(*number, *common), .common = *common};
  for (const Tensor* written : c.destinations()) plan.may_raise |= written->dtype != *common;
  return plan_elementwise(c, *common, plan);
}

Operator ternary(Operator op, Enclosure (*formula)(const Operands&, const Context&), Slope slope) {
  op.dtypes = float_dtypes();
  op.has_method = op.has_in_place = op.has_out = true;
  op.plan = plan_ternary;
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    Places places(context, context.shape());
    for (int64_t i = 0, count = numel(context.shape()); i < count; ++i)
      answers.real(i, formula(places.next(), context));
  });
  op.gradient = pointwise(std::move(slope));
  op.largest = 4 * kLargestEnclosed;
  return op;
}

Enclosure lerp_slope(const Point& p) {
  return p.by == 0 ? p.steps.sub({1}, p[2]) : p.by == 1 ? p[2] : p.steps.sub(p[1], p[0]);
}

Enclosure value_of(const Operands& x, const Case& c) { return c.has(3) ? x[3] : Enclosure{1}; }

// a + value·(b OP c), where the value may be applied first or last.
template <Enclosure (Arithmetic::*kCombine)(const Enclosure&, const Enclosure&) const>
Enclosure add_combined(const Operands& x, const Context& k) {
  const Arithmetic& math = k.math;
  const Enclosure value = value_of(x, k.c);
  return math.add(x[0], hull(math.mul(value, (math.*kCombine)(x[1], x[2])),
                             (math.*kCombine)(math.mul(value, x[1]), x[2])));
}

Enclosure addcmul_slope(const Point& p) {
  return p.by == 0 ? Enclosure{1} : p.steps.mul(value_of(p.operands, p.call.c), p[3 - p.by]);
}

Enclosure addcdiv_slope(const Point& p) {
  const Enclosure value = value_of(p.operands, p.call.c);
  if (p.by < 2) return p.by == 0 ? Enclosure{1} : p.steps.div(value, p[2]);
  return -hull(p.steps.div(p.steps.mul(value, p[1]), p.steps.square(p[2])),
               p.steps.mul(value, p.steps.div(p.steps.div(p[1], p[2]), p[2])));
}

}  // namespace

Operators ternary_operators() {
  const auto operand = [](const char* name) { return Slot{.name = name, .broadcasts = true}; };
  const Slot value{.name = "value",
                   .axes = "",
                   .number = true,
                   .optional = true,
                   .keyword = true,
                   .only_number = true};
  return {
      ternary(
          {.name = "lerp",
           .summary = "a + c * (b - a)",
           .slots = {operand("input"),
                     operand("end"),
                     {.name = "weight", .broadcasts = true, .number = true}}},
          [](const Operands& x, const Context& k) { return k.math.lerp(x[0], x[1], x[2]); },
          lerp_slope),
      ternary({.name = "addcmul",
               .summary = "a + value * b * c",
               .slots = {operand("input"), operand("tensor1"), operand("tensor2"), value},
               .promotes = true},
              add_combined<&Arithmetic::mul>, addcmul_slope),
      ternary({.name = "addcdiv",
               .summary = "a + value * b / c",
               .slots = {operand("input"),
                         operand("tensor1"),
                         {.name = "tensor2", .broadcasts = true, .domain = kNonzero},
                         value},
               .promotes = true},
              add_combined<&Arithmetic::div>, addcdiv_slope),
  };
}

}  // namespace opsieve
