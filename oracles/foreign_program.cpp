#include "oracles/foreign_program.h"

#include <fmt/core.h>

#include "ops/program/program_source.h"
#include "ops/program/steps.h"

namespace opsieve {
namespace {

// Each framework promotes a Python number in its own way, so it gets an array of the data's dtype.
// That is PyTorch's meaning only if the dtype holds the number.
Case with_array_constants(Case call) {
  call.spelling = Spelling::Function;
  call.positional = false;
  if (data_tensors(call).empty()) return call;
  const DType dtype = data_tensors(call).front()->dtype;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Number* number = call.number(i);
    if (number == nullptr || slot_of(call, i).only_number || number->kind > category(dtype))
      continue;
    const Number held = cast(*number, dtype);
    if (held.real() == number->real()) call.inputs[i] = make_tensor(dtype, {}, {held});
  }
  return call;
}

}  // namespace

std::string foreign_step_refusal(const Kernels& claims, const Case& call) {
  const Kernel* claim = kernel_for(claims, with_array_constants(call));
  return claim != nullptr && !claim->survival_only ? "" : "it has no such step of " + call.op;
}

std::string foreign_refusal(const Kernels& claims, const Case& program) {
  if (program.is_gradient() || program.earlier_calls > 0 ||
      program.input_tensors().size() < program.inputs.size())
    return "only PyTorch's programs have gradients, earlier calls or numbers for inputs";
  const StepTypes types = StepTypes::of_all(program);
  for (const Case& step : program.steps) {
    if (std::string why = foreign_step_refusal(claims, types.call_of(step)); !why.empty())
      return why;
  }
  return {};
}

std::string foreign_source(const Kernels& claims, const Case& program) {
  const auto call = [&](const Case& step) { return call_text(with_array_constants(step), claims); };
  const auto constant = [](const Case& step, size_t input) {
    const Case converted = with_array_constants(step);
    const std::string text = to_python(*step.number(input));
    const Tensor* array = converted.tensor(input);
    return array == nullptr ? text : fmt::format("array({}, \"{}\", [])", text, name(array->dtype));
  };
  return program_source(program, {call, constant});
}

}  // namespace opsieve
