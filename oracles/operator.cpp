#include "oracles/operator.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "oracles/operator_names.h"
#include "oracles/ops/declarations.h"

namespace opsieve {
namespace {

struct Registry {
  Registry() {
    operators.reserve(kMaxOperators);  // so that none ever moves
    for (const auto declare : kDeclarations) {
      for (Operator& op : declare()) add(std::move(op));
    }
  }

  const Operator& add(Operator op) {
    if (operators.size() == kMaxOperators)
      throw InputError("too many operators of your own; split the file");
    const Operator& added = operators.emplace_back(std::move(op));
    by_name.emplace(added.name, &added);
    return added;
  }

  Operators operators;
  std::unordered_map<std::string_view, const Operator*> by_name;
};

Registry& registry() {
  static Registry only;
  return only;
}

}  // namespace

const Param* Operator::param(Role role) const {
  const auto found = std::ranges::find(params, role, &Param::role);
  return found == params.end() ? nullptr : &*found;
}

const Param* Operator::param(std::string_view name) const {
  const auto found = std::ranges::find(params, name, &Param::name);
  return found == params.end() ? nullptr : &*found;
}

const Arg& arg_of(const Case& c, std::string_view name) {
  static const Arg none;
  if (const Arg* given = c.args.find(name)) return *given;
  const Param* param = find_operator(c.op).param(name);
  return param != nullptr ? param->fallback : none;
}

const Arg& arg_of(const Case& c, Role role) {
  const Param* param = find_operator(c.op).param(role);
  return arg_of(c, param != nullptr ? std::string_view(param->name) : "");
}

bool is_data(const Case& c, size_t input) {
  const Tensor* tensor = c.tensor(input);
  const Slot& slot = find_operator(c.op).slot(input);
  if (tensor == nullptr || slot.dtype || slot.holds == Holds::Mask || slot.holds == Holds::Index)
    return false;
  return slot.holds != Holds::MaskOrData || tensor->dtype != DType::Bool;
}

std::vector<const Tensor*> data_tensors(const Case& c) {
  std::vector<const Tensor*> tensors;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) tensors.push_back(c.tensor(i));
  }
  return tensors;
}

const Operators& all_operators() { return registry().operators; }

const Operator& add_operator(Operator op) { return registry().add(std::move(op)); }

const Operator* operator_named(std::string_view name) {
  // A batch asks for one operator thousands of times.
  thread_local const Operator* last = nullptr;
  if (last != nullptr && last->name == name) return last;
  const auto& by_name = registry().by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : last = found->second;
}

const Operator& find_operator(std::string_view name) {
  if (const Operator* op = operator_named(name)) return *op;
  return *understand_name(name).op;
}

}  // namespace opsieve
