#include "ops/elementwise/binary.h"

#include <fmt/core.h>

#include "core/draw.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_binary(const Case& c, const BinaryRule& rule) {
  Plan plan;  // the only one that is returned, so that it is never moved
  const std::optional<DType> promoted = result_type(c);
  const DType common =
      promoted && !(rule.promotes_integers && is_integral(*promoted)) ? *promoted : DType::Float32;
  if (!conforms(c)) {
    plan.invalid = "the shapes do not broadcast";
  } else if (!promoted) {
    plan.meaningless = "a 16-bit tensor with a complex scalar";
  } else if ((is_complex(common) && rule.complex == nullptr) ||
             (common == DType::Bool && !rule.takes_bool)) {
    plan.meaningless = fmt::format("there is no oracle for this {} in {}", c.op, name(common));
  } else {
    plan.common = common;
    if (rule.amend != nullptr) rule.amend(c, plan);
  }
  if (plan.invalid.empty() && plan.meaningless.empty())
    make_elementwise(c, rule.compares ? DType::Bool : common, plan);
  return plan;
}

// Kernels have a path of their own for each way in which two operands can meet.
void draw_two_operands(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  enum class Other : uint8_t { Same, Broadcast, BothBroadcast, ZeroDim, Scalar };
  using enum Other;
  const Operator& op = find_operator(c.op);
  auto other = draw.weighted<Other>(
      {{48, Same}, {16, Broadcast}, {8, BothBroadcast}, {10, ZeroDim}, {18, Scalar}});
  if (other != Scalar && !limits.broadcast) other = Same;
  if (limits.numbers == true) other = Scalar;
  if (other == Scalar && (!op.slots[1].number || limits.numbers == false)) other = Same;

  const auto operand = [&](bool whole) {
    return blank_operand(op, 0, whole ? loops.lengths : draw_broadcast(draw, loops.lengths));
  };
  c.inputs.reserve(2);
  c.inputs.emplace_back(operand(other != BothBroadcast));
  c.inputs.push_back(other == Scalar    ? Input(Number{})
                     : other == ZeroDim ? blank_operand(op, 1, {})
                                        : operand(other == Same));
  if (draw.percent(30) && (other != Scalar || (op.slots[0].number && !limits.numbers)))
    std::swap(c.inputs[0], c.inputs[1]);
}

}  // namespace

Operator binary(Operator op, const std::function<const BinaryRule&(const Args&)>& rule_for,
                Scalars scalars) {
  op.slots = {{.broadcasts = true, .number = scalars == Scalars::Either},
              {.name = "other", .broadcasts = true, .number = scalars != Scalars::Neither}};
  for (Slot& slot : op.slots) slot.host = true;
  op.geometry.draw = draw_two_operands;
  op.dtypes = rule_for({}).complex != nullptr ? arithmetic_dtypes() : ordered_dtypes();
  op.promotes = op.has_method = op.has_out = true;
  op.has_in_place = scalars != Scalars::Neither;
  op.plan = [=](const Case& c) { return plan_binary(c, rule_for(c.args)); };
  op.reference = [=](const Context& context) {
    return make_binary_reference(context, rule_for(context.c.args));
  };
  return op;
}

}  // namespace opsieve
