#include "ops/program/steps.h"

#include <fmt/core.h>

#include "ops/signature.h"

namespace opsieve {
namespace {

std::string why_no_step(const Case& call, const Operator& op, const Plan& plan) {
  if (op.family == Family::Own || op.family == Family::Lists || op.derive || op.hints.random)
    return "a program cannot call " + op.name;
  if (!plan.invalid.empty() || !plan.meaningless.empty()) return plan.invalid + plan.meaningless;
  // Its oracle takes an error or a result.
  if (op.name == "sub" && std::ranges::count(call.input_tensors(), DType::Bool, &Tensor::dtype) > 0)
    return "PyTorch does not subtract booleans";
  if (plan.unspecified) return "its result is unspecified";
  return plan.updates && call.form != Form::InPlace ? "only an in-place step may write" : "";
}

std::string steps_error(const Case& c, StepTypes& types) {
  for (size_t i = 0; i < c.steps.size(); ++i) {
    if (const std::string error = types.add(c.steps[i]); !error.empty())
      return fmt::format("steps: item {}: {}", i, error);
  }
  for (const Ref ref : c.returns) {
    if (ref.is_input() ? c.tensor(ref.index) == nullptr : ref.index >= types.results_of(ref.step))
      return fmt::format("returns: there is no tensor {}", name_of(ref));
  }
  return {};
}

std::vector<size_t> written_inputs(const Case& c, const StepTypes& types) {
  std::vector<size_t> written;
  for (int i = 0; i < static_cast<int>(c.arity()); ++i) {
    const auto writes = [&](const Case& step) {
      return step.form == Form::InPlace &&
             types.of(step.reads.at(0)).memory == types.of({Ref::kInput, i}).memory;
    };
    if (std::ranges::any_of(c.steps, writes)) written.push_back(i);
  }
  return written;
}

}  // namespace

StepTypes StepTypes::of_all(const Case& program) {
  StepTypes types(program);
  if (const std::string error = steps_error(program, types); !error.empty())
    throw InputError(error);
  return types;
}

Typed StepTypes::of(Ref ref) const {
  if (!ref.is_input()) return steps_.at(ref.step).at(ref.index);
  const auto* tensor = std::get_if<Tensor>(&input(ref));
  if (tensor == nullptr) return {.memory = ref, .writable = false, .is_number = true};
  Ref first{Ref::kInput, 0};
  for (; first != ref; ++first.index) {
    const auto* other = std::get_if<Tensor>(&input(first));
    if (other != nullptr && share_storage(*other, *tensor)) break;
  }
  return {{tensor->dtype, tensor->shape}, first, !overlaps_itself(*tensor)};
}

ResultTypes StepTypes::results() const {
  ResultTypes all;
  for (const std::vector<Typed>& step : steps_) {
    for (const Typed& result : step) all.push_back(result.type);
  }
  return all;
}

Case StepTypes::call_of(const Case& step) const {
  Case call = step;
  call.reads.clear();
  for (const auto& [i, ref] : step.reads) {
    if (ref.is_input()) {
      call.inputs[i] = input(ref);
      if (Tensor* tensor = call.tensor(i)) tensor->storage.clear();
    } else {
      const ResultType& type = steps_.at(ref.step).at(ref.index).type;
      call.inputs[i] = make_tensor(type.dtype, type.shape, {Number{}});
    }
  }
  return call;
}

// PyTorch gives no meaning to a write that partly overlaps what the same call reads.
std::string StepTypes::write_error(const Case& step) const {
  const Ref destination = step.reads.at(0);
  if (!of(destination).writable) return "it writes to a view whose elements overlap";
  const bool may_read_itself = find_operator(step.op).family == Family::Elementwise;
  for (const auto& [i, ref] : step.reads) {
    const bool is_safe = i == 0 || (may_read_itself && ref == destination);
    if (!is_safe && of(ref).memory == of(destination).memory)
      return fmt::format("it may overwrite {} while it reads that", name_of(ref));
  }
  return {};
}

std::string StepTypes::add(const Case& step) {
  for (const auto& [i, ref] : step.reads) {
    if (!exists(ref)) return "there is no result " + name_of(ref);
  }
  const Operator& op = find_operator(step.op);
  const Case call = call_of(step);
  if (std::string error = signature_error(call); !error.empty()) return error;
  const Plan plan = op.plan(call);
  if (std::string error = why_no_step(call, op, plan); !error.empty()) return error;
  const bool in_place = step.form == Form::InPlace;
  if (std::string error = in_place ? write_error(step) : ""; !error.empty()) return error;
  // A compiler chooses the strides of what it computes.
  if (op.name == "as_strided" && !step.reads.at(0).is_input()) return "it takes only an input";

  std::vector<Typed> results;
  for (const ResultType& type : plan.results) {
    Typed result{type, {static_cast<int>(steps_.size()), static_cast<int>(results.size())}};
    if (in_place || plan.may_alias) {
      const Typed base = of(step.reads.begin()->second);
      result.memory = base.memory;
      result.writable = base.writable && op.name != "as_strided" &&
                        (op.name != "expand" || numel(type.shape) == numel(base.type.shape));
    }
    results.push_back(std::move(result));
  }
  steps_.push_back(std::move(results));
  return {};
}

std::string program_error(const Case& c) {
  if (!c.is_program()) return "the key 'steps' is missing";
  if (!c.lists.empty() || c.input_tensors().empty()) return "inputs: give tensors and numbers";
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor* t = c.tensor(i);
    if (!c.has(i) || (t != nullptr && (t->sparse || t->host || t->blocked() || !t->names.empty())))
      return fmt::format("inputs: item {}: a program takes dense tensors and numbers", i);
  }
  for (size_t call = 0; call <= c.earlier_calls; ++call) {
    for (size_t i = 0; i < c.arity(); ++i) {
      if (c.inputs[i].index() != c.inputs[call * c.arity() + i].index())
        return "inputs: each call has its tensors and numbers in the same places";
    }
    StepTypes types(c, call);
    if (const std::string error = steps_error(c, types); !error.empty())
      return (call > 0 ? "in an earlier call: " : "") + error;
  }
  const std::vector<size_t> written = plan_program(c).written;
  if (c.returns.empty() && written.empty()) return "returns: it returns and writes nothing";
  for (const size_t input : c.requires_grad) {
    if (input >= c.arity() || std::ranges::count(written, input) > 0)
      return "inputs: one that is written, or is of an earlier call, cannot require a gradient";
  }
  return {};
}

Plan plan_program(const Case& c) {
  StepTypes types(c);
  if (std::string error = steps_error(c, types); !error.empty()) return {.meaningless = error};
  Plan plan{.common = c.input_tensors().front()->dtype,
            .may_alias = true,
            .written = written_inputs(c, types)};
  for (const Ref ref : c.returns) plan.results.push_back(types.of(ref).type);
  return plan;
}

std::string step_name(const Case& step) {
  return step.form == Form::InPlace && !step.op.ends_with('_') ? step.op + "_" : step.op;
}

}  // namespace opsieve
