#include "ops/signature.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/geometry/loop_nest.h"
#include "ops/gradient/gradient_case.h"
#include "ops/outputs.h"
#include "ops/program/steps.h"

namespace opsieve {

const char* type_error(const Param& param, const Arg& arg) {
  const bool is_default_none = arg == Arg() && !param.required && param.fallback == arg;
  return is_default_none || param.kind->has_type(param, arg) ? nullptr : param.kind->expected;
}

namespace {

std::string inputs_error(const Operator& op, const Case& c) {
  const auto lists = std::ranges::count(op.slots, true, &Slot::list);
  const auto needs_list = [](const Slot& slot) {
    return slot.list && !slot.number && !slot.optional;
  };
  if (std::ssize(c.lists) > lists ||
      std::ssize(c.lists) < std::ranges::count_if(op.slots, needs_list))
    return fmt::format("inputs: {} takes {}", op.name,
                       lists == 0 ? "no list" : counted(lists, "list"));
  if (c.input_tensors().empty()) return "inputs: at least one must be a tensor";
  if (std::ranges::count(c.lists, size_t{0}, &InputList::count) > 0)
    return "inputs: a list is empty";
  if (const size_t given = slot_number(c, c.inputs.size()); given != op.slots.size())
    return fmt::format("inputs: {} takes {}, not {}", op.name, op.slots.size(), given);
  for (const InputList& list : c.lists) {
    if (const Slot& slot = slot_of(c, list.first); !slot.list)
      return fmt::format("inputs: '{}' is not a list", slot.name);
  }
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    if (!c.has(i) && !slot.optional)
      return fmt::format("inputs: {} needs '{}'", op.name, slot.name);
    if (c.number(i) != nullptr && !slot.number)
      return fmt::format("inputs: item {}: '{}' must be a tensor", i, slot.name);
    if (c.tensor(i) != nullptr && slot.only_number)
      return fmt::format("inputs: item {}: '{}' must be a number", i, slot.name);
    if (needs_list(slot) && i == first_input(c, slot_number(c, i)) &&
        std::ranges::count(c.lists, i, &InputList::first) == 0)
      return fmt::format("inputs: '{}' must be a list", slot.name);
  }
  return {};
}

std::string args_error(const Operator& op, const Case& c) {
  for (const auto& [name, value] : c.args) {
    const Param* param = op.param(name);
    if (param == nullptr) {
      Names names;
      for (const Param& known : op.params) names.push_back(known.name);
      return "args: " + unknown("argument of " + op.name, name, names);
    }
    if (const char* expected = type_error(*param, value)) {
      return fmt::format("args: {}: expected {}, not {}", name, expected, to_text(value));
    }
  }
  for (const Param& param : op.params) {
    if (param.required && c.args.find(param.name) == nullptr) {
      return fmt::format("args: {} needs '{}'", op.name, param.name);
    }
  }
  return {};
}

const Symbol* symbol_for(const Operator& op, const Case& c) {
  const auto found = std::ranges::find_if(op.symbols, [&](const Symbol& symbol) {
    return std::ranges::all_of(op.params,
                               [&](const Param& param) {
                                 const auto value_in = [&](const Args& args) {
                                   return args.find(param.name) != nullptr ? *args.find(param.name)
                                                                           : param.fallback;
                                 };
                                 return value_in(symbol.args) == value_in(c.args);
                               }) &&
           (symbol.augments || c.form != Form::InPlace);
  });
  return found == op.symbols.end() ? nullptr : &*found;
}

std::string form_error(const Operator& op, const Case& c) {
  if ((c.form == Form::InPlace && !op.has_in_place) || (c.form == Form::Out && !op.has_out) ||
      (c.form == Form::Function && op.function.empty())) {
    return fmt::format("call: {} has no {} form", op.name, name(c.form));
  }
  if (c.out.size() != (c.form == Form::Out ? op.results.size() : 0)) {
    return fmt::format("out: {} takes {}", op.name, counted(std::ssize(op.results), "tensor"));
  }
  if ((c.spelling == Spelling::Alias && op.alias.empty()) ||
      (c.spelling == Spelling::Method && !op.has_method) ||
      (c.spelling == Spelling::Operator && symbol_for(op, c) == nullptr)) {
    return fmt::format("spelling: this call of {} has no {}", op.name, name(c.spelling));
  }
  if (c.form == Form::Out && c.spelling >= Spelling::Method) {
    return "spelling: only a function takes out";
  }
  if ((c.form == Form::InPlace || c.spelling == Spelling::Method) && c.tensor(0) == nullptr) {
    return "inputs: a method or in-place call needs a tensor first";
  }
  return {};
}

std::string callee_of(const Operator& op, const Case& c) {
  if (op.source) return op.source(c);
  const bool in_place = c.form == Form::InPlace;
  if (c.spelling == Spelling::Operator) return symbol_for(op, c)->text + (in_place ? "=" : "");
  const std::string& name = c.spelling == Spelling::Alias ? op.alias : op.name;
  if (in_place) return name.ends_with('_') ? name : name + "_";
  const bool by_path = c.spelling == Spelling::Function && op.function.starts_with("torch.");
  return by_path ? op.function.substr(op.function.find('.') + 1) : name;
}

int count_positional(const Operator& op, const Case& c) {
  int count = 0;
  for (auto arg = c.args.begin(); c.positional && arg != c.args.end(); ++arg, ++count) {
    if (arg->name != op.params[count].name || op.params[count].keyword_only) break;
  }
  return count;
}

}  // namespace

Names keywords_of(const Operator& op) {
  Names keywords;
  for (const Slot& slot : op.slots) {
    if (slot.keyword) keywords.push_back(slot.name);
  }
  return keywords;
}

std::string signature_error(const Case& c) {
  const Operator& op = find_operator(c.op);
  if (std::string error = &op == &program_operator() ? program_error(c) : inputs_error(op, c);
      !error.empty())
    return error;
  for (std::string error :
       {args_error(op, c), form_error(op, c), layout_error(c), gradient_error(c)}) {
    if (!error.empty()) return error;
  }
  return {};
}

void order_args(Case& c) {
  if (c.args.empty()) return;
  Args ordered;
  for (const Param& param : find_operator(c.op).params) {
    if (const Arg* arg = c.args.find(param.name)) ordered.set(param.name, *arg);
  }
  c.args = std::move(ordered);
}

bool resizes_out(const Case& c) {
  return !c.out.empty() && !std::ranges::equal(c.out, find_operator(c.op).plan(c).results, {},
                                               &Tensor::shape, &ResultType::shape);
}

Staged stage(const Case& c) {
  const Operator& op = find_operator(c.op);
  Staged staged(c);
  staged.call.callee = callee_of(op, c);
  staged.call.is_source = op.source != nullptr;
  staged.call.is_random = op.hints.random;
  staged.call.positional = count_positional(op, c);
  staged.call.keywords = keywords_of(op);
  staged.call.resizes = resizes_out(c);
  staged.elements = numel(loop_lengths(c));
  for (const Tensor* t : c.tensors()) staged.elements = std::max(staged.elements, t->stored());
  for (const auto& [name, value] : op.options) {
    if (c.options.find(name) == nullptr) staged.call.options.set(name, value);
  }
  if (op.derive) op.derive(c, staged);
  return staged;
}

std::string out_name(const Case& c, size_t index) {
  return find_operator(c.op).results.size() == 1 ? "out" : fmt::format("out{}", index);
}

std::string incoming_name(const Case& c, size_t index) {
  return c.grad_outputs.size() == 1 ? "grad" : fmt::format("grad{}", index);
}

Names argument_texts(const Case& c, const Args& args, const Names& keywords) {
  const Operator& op = find_operator(c.op);
  const size_t leading = c.inputs.size() - keywords.size();
  Names parts;
  for (size_t i = 0; i < leading; ++i) parts.push_back(c.has(i) ? input_name(i) : "None");
  parts = group_lists(parts, c.lists);

  int by_position = count_positional(op, c);
  for (const auto& [name, value] : args)
    parts.push_back((by_position-- > 0 ? "" : name + "=") +
                    op.param(name)->kind->torch_text(value));
  for (size_t i = leading; i < c.inputs.size(); ++i) {
    if (c.has(i)) parts.push_back(keywords[i - leading] + "=" + input_name(i));
  }
  Names out;
  for (size_t i = 0; i < c.out.size(); ++i) out.push_back(out_name(c, i));
  if (!out.empty()) parts.push_back(out.size() == 1 ? "out=out" : "out=(" + join(out, ", ") + ")");
  return parts;
}

std::string call_text(const Case& c) {
  const Operator& op = find_operator(c.op);
  std::string callee = callee_of(op, c);
  if (op.source) return callee;
  if (c.spelling == Spelling::Operator) return join(argument_texts(c, {}, {}), " " + callee + " ");
  const Names parts = argument_texts(c, c.args, keywords_of(op));
  if (c.form == Form::InPlace || c.spelling == Spelling::Method || callee.starts_with("Tensor.")) {
    return fmt::format("a.{}({})", split(callee, '.').back(),
                       join({parts.begin() + 1, parts.end()}, ", "));
  }
  const std::string function = c.spelling == Spelling::Alias ? "torch." + callee : op.function;
  return fmt::format("{}({})", function, join(parts, ", "));
}

}  // namespace opsieve
