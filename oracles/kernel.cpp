#include "oracles/kernel.h"

#include <fmt/core.h>

#include <utility>

#include "core/value_class.h"
#include "ops/geometry/loop_nest.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "oracles/foreign_program.h"

namespace opsieve {
namespace {

Arg pinned_value(const NamedArg& fixed, const Case& c) {
  return fixed_value(*find_operator(c.op).param(fixed.name), fixed.value, c);
}

std::string refused_tensor(const Kernel& kernel, const Case& c, const Tensor& t) {
  if (t.sparse || t.host || !t.names.empty()) return "sparse, named or host tensors";
  if (!kernel.has_format(t.format)) return fmt::format("format {}", t.format);
  if (!has_layout(t, kernel.layout_for(c, t))) return "tensors that are not contiguous";
  if (!kernel.empty && t.numel() == 0) return "empty tensors";
  return t.numel() > kernel.max_elements ? "tensors this large" : "";
}

std::string refused_values(const Kernel& kernel, const Case& c) {
  if (kernel.subnormals && !kernel.finite) return {};
  const ValueClasses values(c);
  if (!kernel.subnormals && values.has(ValueClass::Subnormal)) return "subnormals";
  const bool finite = !values.has(ValueClass::Infinity) && !values.has(ValueClass::Nan);
  return kernel.finite && !finite ? "inf or NaN" : "";
}

std::string substituted(std::string text, const Case& c) {
  const auto put = [&](const std::string& name, const std::string& value) {
    for (size_t at = 0; (at = text.find("{" + name + "}", at)) != std::string::npos;
         at += value.size())
      text.replace(at, name.size() + 2, value);
  };
  put("tensors", !c.lists.empty() ? argument_texts(c, {}, {})[0] : "");
  for (const Param& param : find_operator(c.op).params)
    put(param.name, param.kind->numpy_text(arg_of(c, param.name)));
  return text;
}

std::string refused_newer_dtype(const Kernel& kernel, const Case& c) {
  const auto refuses = [&](DType dtype) {
    return info(dtype).release > 1 && std::ranges::count(kernel.newer_dtypes, dtype) == 0;
  };
  for (const Tensor* t : c.tensors()) {
    if (refuses(t->dtype)) return name(t->dtype);
  }
  for (const Param& param : find_operator(c.op).params) {
    const auto* dtype = param.kind->is_dtype ? c.args.get<std::string>(param.name) : nullptr;
    if (dtype != nullptr && refuses(parse_dtype(*dtype))) return *dtype;
  }
  return {};
}

std::string refused_operands(const Kernel& kernel, const Case& c) {
  const Operator& op = find_operator(c.op);
  const LoopNest loops(c);
  const SmallVector<const Tensor*> data = data_tensors(c);
  for (const Tensor* t : data) {
    if (std::ranges::count(kernel.dtypes, t->dtype) == 0) return name(t->dtype);
    if (!kernel.mixed_dtypes && t->dtype != data[0]->dtype) return "mixed dtypes";
  }
  if (const int rank = c.input_tensors()[0]->rank(); !kernel.has_rank(rank))
    return fmt::format("rank {}", rank);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const size_t place = slot_number(c, i);
    const Slot& slot = op.slots[place];
    if (place < kernel.given.size() && kernel.given[place] == !c.has(i))
      return fmt::format("calls {} '{}'", c.has(i) ? "with" : "without", slot.name);
    const bool wants_number = slot.only_number || (i > 0 && slot.number && kernel.numbers == true);
    if (c.has(i) && kernel.numbers && (c.number(i) != nullptr) != wants_number)
      return fmt::format("a {} for '{}'", wants_number ? "tensor" : "number", slot.name);
    if (!kernel.broadcast && slot.broadcasts && c.tensor(i) != nullptr &&
        c.tensor(i)->shape != loops.shape_of(slot.axes))
      return "broadcasting";
    const Tensor* t = c.tensor(i);
    if (t != nullptr && std::ranges::count(kernel.overwritten_slots, place) > 0 &&
        (overlaps_itself(*t) || !t->storage.empty()))
      return fmt::format("shared memory in '{}', which it overwrites", slot.name);
  }
  return {};
}

std::string refused_call(const Kernel& kernel, const Case& c) {
  if (!kernel.has(c.form)) return fmt::format("{} calls", name(c.form));
  const auto differentiates = [&](const Tensor* t) {
    return is_integral(t->dtype) || std::ranges::count(kernel.gradient_dtypes, t->dtype) > 0;
  };
  const auto is_wanted = [&](size_t input) { return kernel.differentiates(c, input); };
  if (c.is_gradient() &&
      !(std::ranges::all_of(kernel.of_framework() ? c.tensors() : data_tensors(c),
                            differentiates) &&
        !kernel.gradient_dtypes.empty() && std::ranges::all_of(c.requires_grad, is_wanted)))
    return "these gradients";
  if (c.spelling != Spelling::Function || c.positional) return "other spellings";
  for (const NamedArg& fixed : kernel.fixed) {
    if (arg_of(c, fixed.name) != pinned_value(fixed, c)) return "another " + fixed.name;
  }
  const Plan plan = plan_outputs(c);
  // A framework must survive any call, and an error is as good as a result where the plan says so.
  if (kernel.of_framework() && kernel.invalid) return {};
  if (!plan.meaningless.empty()) return "calls where " + plan.meaningless;
  if (!kernel.invalid && (!plan.invalid.empty() || (plan.may_raise && !kernel.of_framework())))
    return "invalid calls";
  if (plan.results.empty()) return {};
  const SmallVector<const Tensor*> destinations = c.destinations();
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i]->shape != plan.results[i].shape) return "an out that must be resized";
    if (destinations[i]->blocked()) return "a blocked destination";
  }
  const bool casts = plan.computed && plan.computed != plan.results[0].dtype;
  return casts && !kernel.mixed_dtypes ? "mixed dtypes" : "";
}

Args passed_args(const Kernel& kernel, const Case& c) {
  Args args;
  for (const Param& param : find_operator(c.op).params) {
    const bool is_named = std::ranges::count(kernel.named, param.name) > 0;
    const bool is_given = c.args.find(param.name) != nullptr;
    if (is_given ? is_named || kernel.takes_any_arg
                 : is_named && c.args.find(param.excludes) == nullptr)
      args.set(param.name, arg_of(c, param.name));
  }
  return args;
}

}  // namespace

bool has_layout(const Layout& tensor, Contiguous needed) {
  if (needed == Contiguous::NotNeeded || tensor.contiguous()) return true;
  return needed == Contiguous::LastDimension && tensor.strides.back() == 1;
}

Contiguous Kernel::layout_for(const Case& c, const Tensor& tensor) const {
  for (const Input& incoming : c.grad_outputs) {
    if (std::get_if<Tensor>(&incoming) == &tensor)
      return expression.empty() ? Contiguous::NotNeeded : contiguous;
  }
  for (const auto& [slot, needed] : contiguous_slots) {
    if (c.tensor(first_input(c, slot)) == &tensor) return needed;
  }
  return contiguous;
}

bool Kernel::differentiates(const Case& c, size_t input) const {
  return gradient_slots.empty() || std::ranges::count(gradient_slots, slot_number(c, input)) > 0;
}

std::string Kernel::refusal(const Case& c) const {
  std::string what = refused_operands(*this, c);
  for (const Tensor* t : c.tensors()) what = what.empty() ? refused_tensor(*this, c, *t) : what;
  if (what.empty()) what = refused_newer_dtype(*this, c);
  if (what.empty()) what = refused_values(*this, c);
  if (what.empty()) what = refused_call(*this, c);
  return what.empty()
             ? what
             : fmt::format("{} does not take {}", function.empty() ? "it" : function, what);
}

bool Kernel::has(const Number& value, DType dtype) const {
  return (!finite || value.is_finite()) &&
         (subnormals || class_of(value, dtype) != ValueClass::Subnormal);
}

void Kernel::pin_args(Case& c) const {
  for (const NamedArg& arg : fixed) {
    const Arg value = pinned_value(arg, c);
    if (arg_of(c, arg.name) == value) continue;
    const Param& param = *find_operator(op).param(arg.name);
    if (value == param.fallback && !param.required) {
      c.args.erase(arg.name);
    } else {
      c.args.erase(param.excludes);
      c.args.set(arg.name, value);
    }
  }
  order_args(c);
}

Staged Kernel::stage(const Case& c) const {
  Staged staged = opsieve::stage(c);
  if (function.empty()) return staged;
  staged.call.is_source = false;
  staged.call.callee = expression.empty() ? function : call_text(c);
  if (!find_operator(op).derive) staged.call.args = passed_args(*this, c);
  staged.call.keywords = keywords;
  if (configurations > 1)
    staged.call.options.set("autotune", Number::of_int(c.options.integer("autotune", 0)));
  const auto add_scratch = [&](const Operand& operand) {
    if (const auto* tensor = std::get_if<Placed>(&operand)) staged.scratch.push_back(*tensor);
  };
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (std::ranges::count(overwritten_slots, slot_number(c, i)) > 0)
      add_scratch(staged.call.inputs[i]);
  }
  if (overwrites_grad) std::ranges::for_each(staged.call.grad_outputs, add_scratch);
  if (native && c.form == Form::Function) {
    for (const auto& [dtype, shape] : find_operator(op).plan(c).results)
      staged.add_output(dtype, shape);
  }
  return staged;
}

std::string Kernel::call_text(const Case& c) const {
  if (function.empty()) return opsieve::call_text(c);
  if (!expression.empty()) return substituted(expression, c);
  return fmt::format("{}({})", function,
                     join(argument_texts(c, passed_args(*this, c), keywords), ", "));
}

const Kernel* kernel_for(const Kernels& kernels, const Case& c) {
  const auto found = std::ranges::find_if(
      kernels, [&](const Kernel& k) { return k.op == c.op && k.refusal(c).empty(); });
  return found == kernels.end() ? nullptr : &*found;
}

Staged stage(const Case& c, const Kernels& kernels) {
  if (c.is_program()) {
    Staged staged = stage(c);
    if (!are_foreign(&kernels)) return staged;
    staged.call.args.set("reference", std::exchange(staged.call.callee, call_text(c, kernels)));
    return staged;
  }
  const Kernel* kernel = kernel_for(kernels, c);
  return kernel != nullptr ? kernel->stage(c) : stage(c);
}

std::string call_text(const Case& c, const Kernels& kernels) {
  if (c.is_program() && are_foreign(&kernels)) return foreign_source(kernels, c);
  const Kernel* kernel = kernel_for(kernels, c);
  return kernel != nullptr ? kernel->call_text(c) : call_text(c);
}

}  // namespace opsieve
