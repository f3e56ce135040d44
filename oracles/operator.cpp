#include "oracles/operator.h"

#include <algorithm>

#include "core/error.h"
#include "oracles/declarations.h"

namespace opsieve {

const Param* Operator::param(Role role) const {
  const auto found = std::ranges::find(params, role, &Param::role);
  return found == params.end() ? nullptr : &*found;
}

const Param* Operator::param(std::string_view name) const {
  const auto found = std::ranges::find(params, name, &Param::name);
  return found == params.end() ? nullptr : &*found;
}

const std::vector<Operator>& all_operators() {
  static const std::vector<Operator> operators{declare_mul(), declare_div(), declare_std_mean(),
                                               declare_topk(), declare_ifmr()};
  return operators;
}

const Operator& find_operator(std::string_view name) {
  for (const Operator& op : all_operators()) {
    if (op.name == name) return op;
  }
  const std::string typed = lower(name);
  Names names;
  for (const Operator& op : all_operators()) {
    const bool is_alias = !op.alias.empty() && (typed == op.alias || typed == "torch." + op.alias);
    if (typed == op.name || typed == op.function || is_alias) return op;
    names.push_back(op.name);
  }
  throw InputError(unknown("operator", name, names));
}

}  // namespace opsieve
