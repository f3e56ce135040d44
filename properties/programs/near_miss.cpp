// A rewrite that is right for some steps is often applied to ones that only look like them.
#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "properties/programs/builder.h"

namespace opsieve {
namespace {

void change_arg(ProgramBuilder& b, Case& step) {
  const Operator& op = find_operator(step.op);
  Case call = b.types.call_of(step);
  if (op.params.empty() || !signature_error(call).empty()) return;
  const Param& param = op.params[b.draw.between(0, std::ssize(op.params) - 1)];
  const auto* integer = step.args.get<Number>(param.name);
  if (integer != nullptr && integer->kind == Category::Integer && b.draw.percent(50)) {
    call.args.set(param.name, Number::of_int(integer->integer + b.draw.pick({-1, 1})));
  } else if (param.kind->draw != draw_choice || !param.choices.empty()) {
    call.args.set(param.name, param.kind->draw(b.draw, param, call));
  }
  order_args(call);
  if (!signature_error(call).empty()) return;
  refit(call);
  add_needed_args(call);
  step.args = call.args;
}

void change_operand(ProgramBuilder& b, Case& step) {
  const auto input = static_cast<size_t>(b.draw.between(0, std::ssize(step.inputs) - 1));
  if (step.number(input) != nullptr) {
    const StepInput scalar = b.scalar(b.dtype(step.reads.begin()->second));
    if (const auto* number = std::get_if<Number>(&scalar.value)) step.inputs[input] = *number;
    // A rewrite for a constant may not look at a tensor's shape.
    if (b.draw.percent(25)) step.reads[input] = b.beside(step.reads.begin()->second);
    if (step.reads.contains(input)) step.inputs[input] = None{};
  } else if (step.reads.contains(input) && is_data(b.types.call_of(step), input)) {
    step.reads[input] = b.beside(step.reads[input]);
  }
}

void swap_operands(ProgramBuilder& /*b*/, Case& step) {
  const size_t last = step.inputs.size() - 1;
  if (last == 0 || step.form == Form::InPlace) return;
  std::swap(step.inputs[last - 1], step.inputs[last]);
  std::map<size_t, Ref> reads;
  for (const auto& [i, ref] : step.reads) reads[i + 1 < last ? i : 2 * last - 1 - i] = ref;
  step.reads = reads;
}

void change_operator(ProgramBuilder& b, Case& step) {
  static const std::vector<Names> kSiblings{{"add", "sub", "mul", "div", "maximum", "minimum"},
                                            {"sum", "mean", "amax", "amin", "logsumexp"},
                                            {"softmax", "log_softmax", "cumsum"},
                                            {"exp", "sigmoid", "tanh", "neg", "abs", "relu"},
                                            {"sqrt", "rsqrt", "reciprocal", "log"},
                                            {"lt", "le", "gt", "ge", "eq", "ne"},
                                            {"cat", "stack"},
                                            {"tril", "triu"},
                                            {"var", "std"}};
  for (const Names& siblings : kSiblings) {
    if (std::ranges::count(siblings, step.op) > 0) step.op = b.draw.pick(siblings);
  }
}

}  // namespace

Case near_miss(ProgramBuilder& b, Case step) {
  step.spelling = Spelling::Function;
  const Case asked = step;
  for (int tries = 0; tries < 6 && step == asked; ++tries)
    b.draw.pick({change_arg, change_arg, change_operand, swap_operands, change_operator})(b, step);
  return step;
}

}  // namespace opsieve
