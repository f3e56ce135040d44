#include "oracles/operator.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "oracles/ops/declarations.h"

namespace opsieve {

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
  const Holds holds = find_operator(c.op).slot(input).holds;
  if (tensor == nullptr || holds == Holds::Mask || holds == Holds::Index) return false;
  return holds != Holds::MaskOrData || tensor->dtype != DType::Bool;
}

std::vector<const Tensor*> data_tensors(const Case& c) {
  std::vector<const Tensor*> tensors;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) tensors.push_back(c.tensor(i));
  }
  return tensors;
}

const Operators& all_operators() {
  static const Operators operators = [] {
    Operators all;
    for (const auto declare : kDeclarations) std::ranges::move(declare(), std::back_inserter(all));
    return all;
  }();
  return operators;
}

const Operator& find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> map;
    for (const Operator& op : all_operators()) map.emplace(op.name, &op);
    return map;
  }();
  if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
  const std::string typed = lower(name);
  Names names;
  for (const Operator& op : all_operators()) {
    const bool is_alias = !op.alias.empty() && (typed == op.alias || typed == "torch." + op.alias);
    const bool is_name = typed == op.name || typed == "torch." + op.name;
    if (is_name || is_alias || (!typed.empty() && typed == lower(op.function))) return op;
    names.push_back(op.name);
  }
  throw InputError(unknown("operator", name, names));
}

}  // namespace opsieve
