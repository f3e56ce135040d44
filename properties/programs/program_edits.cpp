#include "properties/programs/program_edits.h"

#include "ops/geometry/reshape.h"
#include "ops/program/steps.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

void each_ref(Case& c, auto visit) {
  for (Case& step : c.steps) {
    for (auto& [input, ref] : step.reads) visit(ref);
  }
  std::ranges::for_each(c.returns, visit);
}

void remove_dead_steps(Case& c) {
  std::vector<bool> needed(c.steps.size());
  const auto need = [&](Ref ref) {
    if (!ref.is_input()) needed[ref.step] = true;
  };
  std::ranges::for_each(c.returns, need);
  for (size_t i = c.steps.size(); i-- > 0;) {
    needed[i] = needed[i] || c.steps[i].form == Form::InPlace;
    for (const auto& [input, ref] : c.steps[i].reads) {
      if (needed[i]) need(ref);
    }
  }
  std::vector<Case> kept;
  std::vector<int> numbers;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    numbers.push_back(static_cast<int>(kept.size()));
    if (needed[i]) kept.push_back(std::move(c.steps[i]));
  }
  c.steps = std::move(kept);
  each_ref(c, [&](Ref& ref) { ref.step = ref.is_input() ? ref.step : numbers[ref.step]; });
}

void remove_unread_inputs(Case& c) {
  for (int i = static_cast<int>(c.arity()); i-- > 0;) {
    bool is_read = false;
    each_ref(c, [&](const Ref& ref) { is_read |= ref == Ref{Ref::kInput, i}; });
    // A case needs a tensor.
    if (is_read || (c.tensor(i) != nullptr && c.input_tensors().size() == c.earlier_calls + 1))
      continue;
    const size_t arity = c.arity();
    for (size_t call = c.earlier_calls + 1; call-- > 0;) c.erase_inputs(call * arity + i, 1);
    each_ref(c, [&](Ref& ref) { ref.index -= ref.is_input() && ref.index > i ? 1 : 0; });
  }
}

// It takes what the operator's own refit makes of the arguments, and of operands that are inputs.
bool refit_steps(Case& c) {
  StepTypes types(c);
  for (Case& step : c.steps) {
    if (types.add(step).empty()) continue;
    const auto exists = [&](const auto& read) {
      return read.second.is_input() || read.second.index < types.results_of(read.second.step);
    };
    if (!std::ranges::all_of(step.reads, exists)) return false;
    Case call = types.call_of(step);
    if (!signature_error(call).empty()) return false;
    refit(call);
    if (call.inputs.size() != step.inputs.size()) return false;
    step.args = call.args;
    for (const auto& [input, ref] : step.reads) {
      if (ref.is_input()) c.inputs[ref.index] = call.inputs[input];
    }
    if (!types.add(step).empty()) return false;
  }
  return true;
}

void refit_incoming(Case& c) {
  const ResultTypes results = plan_program(c).results;
  c.grad_outputs.resize(results.size(), None{});
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [dtype, shape] = results[i];
    if (auto* incoming = std::get_if<Tensor>(&c.grad_outputs[i]); is_integral(dtype)) {
      c.grad_outputs[i] = None{};
    } else if (incoming != nullptr) {
      fit_to(*incoming, dtype, shape);
    } else {
      c.grad_outputs[i] =
          make_tensor(dtype, shape, {Random{-2, 2, i, {0, contiguous_strides(shape)}}});
    }
  }
}

}  // namespace

void redirect(Case& c, Ref from, Ref to) {
  each_ref(c, [&](Ref& ref) { ref = ref == from ? to : ref; });
}

void drop_write(Case& c, int step) {
  if (c.steps[step].form != Form::InPlace) return;
  c.steps[step].form = Form::Function;
  redirect(c, {step, 0}, c.steps[step].reads.at(0));
}

Ref add_input(Case& c, const std::vector<Input>& for_calls) {
  const size_t arity = c.arity();
  for (size_t call = c.earlier_calls + 1; call-- > 0;)
    c.inputs.insert(c.inputs.begin() + static_cast<int64_t>((call + 1) * arity),
                    for_calls.at(call));
  return {Ref::kInput, static_cast<int>(arity)};
}

void resize_inputs(Case& c, size_t call, int64_t from, int64_t to) {
  for (size_t i = call * c.arity(); i < (call + 1) * c.arity(); ++i) {
    Tensor* tensor = c.tensor(i);
    for (int dim = 0; tensor != nullptr && dim < tensor->rank(); ++dim) {
      if (tensor->shape[dim] == from) *tensor = with_length(*tensor, dim, to);
    }
  }
}

void resize_args(Case& c, int64_t from, int64_t to) {
  for (Case& step : c.steps) {
    for (auto& [name, value] : step.args.items) {
      auto* lengths = std::get_if<Shape>(&value);
      if (lengths != nullptr && (name.ends_with("shape") || name == "size"))
        std::ranges::replace(*lengths, from, to);
    }
  }
}

std::optional<Case> tidy(Case c) {
  remove_dead_steps(c);
  if (c.steps.empty()) return std::nullopt;
  remove_unread_inputs(c);
  if (!refit_steps(c) || !program_error(c).empty()) return std::nullopt;
  if (c.is_gradient()) refit_incoming(c);
  return signature_error(c).empty() ? std::optional(std::move(c)) : std::nullopt;
}

}  // namespace opsieve
