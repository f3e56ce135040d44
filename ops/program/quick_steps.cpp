#include "ops/program/quick_steps.h"

#include "numerics/enclosed_product.h"

namespace opsieve {
namespace {

using Step = Enclosure (*)(const Arithmetic&, const Enclosure&, const Enclosure&);

Step elementwise_step(const Case& call) {
  static const std::map<std::string, Step> kSteps{
      {"add", [](auto& math, auto& a, auto& b) { return math.add(a, b); }},
      {"sub", [](auto& math, auto& a, auto& b) { return math.sub(a, b); }},
      {"mul", [](auto& math, auto& a, auto& b) { return math.mul(a, b); }},
      {"div", [](auto& math, auto& a, auto& b) {
         const bool has_either_zero = b.contains_zero() && !b.is_point();
         return has_either_zero ? unbounded(a.truth / b.truth) : math.div(a, b);
       }}};
  if (call.op == "pow" && call.number(1) != nullptr && call.number(1)->real() == 2)
    return [](auto& math, auto& a, auto&) { return math.square(a); };
  if (call.op == "pow" && call.number(1) != nullptr && call.number(1)->real() == 1)
    return [](auto&, auto& a, auto&) { return a; };
  const auto found = kSteps.find(call.op);
  return found != kSteps.end() ? found->second : nullptr;
}

void bound_elements(const Arithmetic& math, Step step, const Case& call,
                    const EnclosedOperands& operands, EnclosedTensor& result) {
  const auto number = [&](size_t i) {
    return EnclosedTensor{.elements = {call.number(i) != nullptr
                                           ? math.scalar(call.number(i)->wide())
                                           : Enclosure{}}};
  };
  const std::array numbers{number(0), number(1)};
  const EnclosedTensor& a = operands.contains(0) ? operands.at(0) : numbers[0];
  const EnclosedTensor& b = operands.contains(1) ? operands.at(1) : numbers[1];
  Cursor in_a = cursor_in(a, result.shape);
  Cursor in_b = cursor_in(b, result.shape);
  for (int64_t i = numel(result.shape); i > 0; --i, in_a.next(), in_b.next()) {
    Enclosure& y = result.elements.emplace_back(
        step(math, math.read(a.elements[in_a.offset()]), math.read(b.elements[in_b.offset()])));
    // The reference overflows here, so a kernel may.
    if (y.hi > math.working().max) y.hi = INFINITY;
    if (y.lo < -math.working().max) y.lo = -INFINITY;
  }
}

bool bound_product(const Arithmetic& math, const EnclosedOperands& operands, bool truncates,
                   EnclosedTensor& result) {
  const std::span<const Enclosure> a = operands.at(operands.size() - 2).elements;
  const std::span<const Enclosure> b = operands.at(operands.size() - 1).elements;
  if (a.empty() || !suits_enclosed_product(math, a) || !suits_enclosed_product(math, b))
    return false;
  const int64_t rows = result.shape.end()[-2];
  const int64_t columns = result.shape.back();
  const int64_t batches = numel(result.shape) / rows / columns;
  const int64_t depth = std::ssize(a) / batches / rows;
  for (int64_t i = 0; i < batches; ++i) {
    enclosed_product(math, a.subspan(i * rows * depth, rows * depth),
                     b.subspan(i * depth * columns, depth * columns), rows, columns, truncates,
                     result.elements);
  }
  if (operands.size() == 2) return true;
  const EnclosedTensor& bias = operands.at(0);
  for (Cursor in_bias = cursor_in(bias, result.shape); Enclosure & y : result.elements) {
    y = math.add_bias(y, math.read(bias.elements[in_bias.offset()]), 2 * depth);
    in_bias.next();
  }
  return true;
}

}  // namespace

Cursor cursor_in(const EnclosedTensor& operand, const Shape& shape) {
  return {shape,
          broadcast_strides(operand.shape, contiguous_strides(operand.shape), rank_of(shape))};
}

std::optional<EnclosedTensor> bound_quickly(const Case& call, const EnclosedOperands& operands,
                                            const Accuracy& accuracy, bool truncates) {
  const Plan plan = find_operator(call.op).plan(call);
  const auto is_common = [&](const Tensor* t) { return t->dtype == plan.common; };
  if (plan.results.size() != 1 || category(plan.common) != Category::Float ||
      is_narrow(plan.common) || !std::ranges::all_of(call.input_tensors(), is_common))
    return std::nullopt;
  if (call.op == "to" && plan.results[0].dtype == plan.common) return operands.at(0);
  if (!call.args.empty()) return std::nullopt;
  const Arithmetic math(plan.common, accuracy, true);
  EnclosedTensor result{plan.common, plan.results[0].shape};
  result.elements.reserve(numel(result.shape));
  if (const Step step = elementwise_step(call)) {
    bound_elements(math, step, call, operands, result);
    return result;
  }
  const bool is_product = call.op == "mm" || call.op == "bmm" || call.op == "addmm";
  if (is_product && bound_product(math, operands, truncates, result)) return result;
  return std::nullopt;
}

}  // namespace opsieve
