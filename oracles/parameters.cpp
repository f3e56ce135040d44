#include "oracles/parameters.h"

#include <fmt/core.h>

#include "core/error.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

void bind_args(const Operator& op, const Parameters& parameters, Kernel& kernel) {
  kernel.takes_any_arg = parameters.varkw;
  for (const Param& param : op.params) {
    if (std::ranges::count(parameters.listed, param.name, &Parameter::name) > 0) {
      kernel.named.push_back(param.name);
    } else if ((!parameters.varkw || param.opt_in) && kernel.fixed.find(param.name) == nullptr) {
      if (param.required && param.kind->implied == nullptr) {
        throw InputError(fmt::format(
            "{0} needs '{1}': name a parameter {1}, or fix it with args={{\"{1}\": ...}}", op.name,
            param.name));
      }
      kernel.fixed.set(param.name, param.required ? Arg() : param.fallback);
    }
  }
}

// Each slot gets the parameter of its own name, or else the next that has no other use.
std::vector<const Parameter*> match_operands(const Operator& op, const Parameters& parameters) {
  std::vector<const Parameter*> matched(op.slots.size());
  std::vector<const Parameter*> unnamed;
  for (const Parameter& p : parameters.listed) {
    const auto slot = std::ranges::find(op.slots, p.name, &Slot::name);
    if (slot != op.slots.end() && (slot->optional || slot->keyword)) {
      matched[slot - op.slots.begin()] = &p;
    } else if (op.param(p.name) == nullptr && p.name != "out") {
      unnamed.push_back(&p);
    }
  }
  auto next = unnamed.begin();
  for (size_t i = 0; i < matched.size() && next != unnamed.end(); ++i) {
    // One with a default, such as block=128, is no stand-in for an optional operand.
    const bool fits = (*next)->positional && ((*next)->required || !op.slots[i].optional);
    if (matched[i] == nullptr && fits) matched[i] = *next++;
  }
  if (const auto extra = std::find_if(next, unnamed.end(), [](auto* p) { return p->required; });
      extra != unnamed.end()) {
    Names known;
    for (const Param& param : op.params) known.push_back(param.name);
    throw InputError(fmt::format("{} has nothing to pass for '{}'{}", op.name,
                                 printable((*extra)->name, 60),
                                 known.empty() ? "" : "; its arguments are " + join(known, ", ")));
  }
  return matched;
}

}  // namespace

void bind_parameters(const Operator& op, const Parameters& parameters, Kernel& kernel) {
  bind_args(op, parameters, kernel);
  const std::vector<const Parameter*> matched = match_operands(op, parameters);
  for (size_t i = 0; i < op.slots.size(); ++i) {
    const Slot& slot = op.slots[i];
    const Parameter* p = matched[i];
    const bool open = slot.keyword ? parameters.varkw : parameters.varargs;
    if (p == nullptr && !open && !slot.optional)
      throw InputError(fmt::format("{} needs a parameter for '{}'", op.name, slot.name));
    std::optional<bool>& given = kernel.given.emplace_back();
    if (p != nullptr ? p->required : !open) given = p != nullptr;
    const bool in_place =
        p != nullptr ? p->positional && p == parameters.listed.data() + i : open && !slot.keyword;
    if (!slot.list && (!in_place || !kernel.keywords.empty()))
      kernel.keywords.push_back(p != nullptr ? p->name : slot.name);
  }
  const auto out = std::ranges::find(parameters.listed, "out", &Parameter::name);
  if (out == parameters.listed.end() || !kernel.has(Form::Function)) return;
  if (out->required) kernel.forms.clear();
  if (out->required || op.has_out) kernel.forms.push_back(Form::Out);
}

void bind_expression(const Operator& op, Kernel& kernel) {
  const auto names = [&](const std::string& text) {
    return kernel.expression.find(text) != std::string::npos;
  };
  Parameters parameters;
  for (const Param& param : op.params) {
    if (names("{" + param.name + "}")) parameters.listed.push_back({param.name});
  }
  bind_args(op, parameters, kernel);
  for (size_t i = 0; i < op.slots.size(); ++i) {
    const std::string operand = " " + input_name(i);
    kernel.given.emplace_back(!op.slots[i].optional || names(operand + ",") ||
                              names(operand + ")"));
  }
}

}  // namespace opsieve
