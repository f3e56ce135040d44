#include "ops/gradient/gradient_case.h"

#include <fmt/core.h>

#include "ops/gradient/backward.h"

namespace opsieve {
namespace {

std::string misfit(const Case& c, const ResultTypes& results) {
  if (c.grad_outputs.size() != results.size())
    return fmt::format("this call has {}", counted(std::ssize(results), "result"));
  for (size_t i = 0; i < results.size(); ++i) {
    const auto* incoming = std::get_if<Tensor>(&c.grad_outputs[i]);
    const auto& [dtype, shape] = results[i];
    if (incoming == nullptr) continue;
    if (category(dtype) != Category::Float || is_float8(dtype))
      return fmt::format("item {}: a result of dtype {} has no gradient", i, name(dtype));
    if (incoming->dtype != dtype || incoming->shape != shape)
      return fmt::format("item {} must be {}{}, as the result is", i, name(dtype), to_text(shape));
  }
  return {};
}

void answer_gradients(const Context& context, Answers& answers) {
  const Operator& op = find_operator(context.c.op);
  const Plan plan = op.plan(context.c);
  Backward::Given given{.wanted = context.c.requires_grad};
  for (const Operand& incoming : context.staged.call.grad_outputs) {
    const auto* tensor = std::get_if<Placed>(&incoming);
    given.incoming.push_back(tensor != nullptr ? DenseInput({context.staged.view(*tensor)})
                                               : DenseInput());
  }
  Backward({context.c, plan, context.staged, context.accuracy}, std::move(given), answers)
      .run(op.gradient);
}

}  // namespace

bool is_differentiable(const Case& c, size_t input) {
  const bool is_operand = is_data(c, input) || find_operator(c.op).own;
  return is_operand && !slot_of(c, input).constant &&
         category(c.tensor(input)->dtype) == Category::Float && !is_float8(c.tensor(input)->dtype);
}

std::string gradient_error(const Case& c) {
  if (!c.is_gradient())
    return c.requires_grad.empty() ? "" : "inputs: requires_grad needs grad_outputs";
  if (!find_operator(c.op).gradient)
    return fmt::format("grad_outputs: there is no oracle for the gradients of {}", c.op);
  if (c.form != Form::Function) return "grad_outputs: they go with a call of the function form";
  if (c.requires_grad.empty()) return "grad_outputs: no input has requires_grad";
  for (const size_t input : c.requires_grad) {
    if (!is_differentiable(c, input))
      return fmt::format(
          "inputs: item {}: only a float operand that has a gradient can require one", input);
  }
  const auto is_tensor = [](const Input& x) { return std::holds_alternative<Tensor>(x); };
  return std::ranges::any_of(c.grad_outputs, is_tensor) ? "" : "grad_outputs: one must be a tensor";
}

std::string incoming_error(const Case& c) {
  const Plan plan = c.is_gradient() ? find_operator(c.op).plan(c) : Plan{};
  const std::string why = plan.results.empty() ? "" : misfit(c, plan.results);
  return why.empty() ? why : "grad_outputs: " + why;
}

Plan plan_gradients(const Case& c) {
  const Operator& op = find_operator(c.op);
  Plan forward = op.plan(c);
  if (!forward.invalid.empty() || !forward.meaningless.empty()) return forward;
  if (std::string why = misfit(c, forward.results); !why.empty()) return {.meaningless = why};
  const auto is_unusual = [](const Tensor* t) {
    return t->sparse || !t->names.empty() || is_complex(t->dtype);
  };
  if (std::ranges::any_of(c.tensors(), is_unusual))
    return {.meaningless = "there is no oracle for sparse, named or complex gradients"};
  // A gradient may be the incoming one itself.
  Plan plan{.may_raise = forward.may_raise,
            .unspecified = forward.unspecified,
            .common = is_integral(forward.common) ? DType::Float32 : forward.common,
            .may_alias = true,
            .updates = forward.updates,
            .written = forward.written};
  for (const size_t input : c.requires_grad)
    plan.results.push_back({c.tensor(input)->dtype, c.tensor(input)->shape});
  if (op.hints.random) std::ranges::copy(forward.results, std::back_inserter(plan.results));
  return plan;
}

std::unique_ptr<Reference> gradient_reference(const Context& context) {
  static const auto make = by_formula(answer_gradients);
  return make(context);
}

}  // namespace opsieve
