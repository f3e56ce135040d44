#include "ops/operator_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"

namespace opsieve {
namespace {

std::string bare_name(std::string_view name) {
  std::string bare = lower(name);
  for (const std::string_view prefix :
       {"torch.", "torch_npu.", "ops.", "at::", "aten::", "aten.", "nn.", "functional.", "f.",
        "tensor.", "special.", "quantized_decomposed.", "quantized_decomposed::"}) {
    if (bare.starts_with(prefix)) bare.erase(0, prefix.size());
  }
  return bare.substr(0, bare.find('.'));
}

NamedOperator with_bare_name(const std::string& bare) {
  if (const Operator* op = operator_named(bare)) return {op};
  for (const Operator& op : all_operators()) {
    if (!bare.empty() && bare == op.alias) return {&op};
  }
  for (const Operator& op : all_operators()) {
    for (const AtenNames& aten : op.aten) {
      if (std::ranges::count(split(aten.names, ' '), bare) > 0)
        return {&op, false, aten.moves_args};
    }
  }
  return {};
}

}  // namespace

NamedOperator understand_name(std::string_view name) {
  if (const Operator* op = unlisted_operator(name)) return {op};
  const std::string bare = bare_name(name);
  NamedOperator named = with_bare_name(bare);
  if (named.op == nullptr && bare.ends_with('_')) {
    named = with_bare_name(bare.substr(0, bare.size() - 1));
    named.in_place = true;
  }
  if (named.op != nullptr) return named;
  Names names;
  for (const Operator& op : all_operators()) names.push_back(op.name);
  throw InputError(unknown("operator", name, names));
}

NamedOperator understand_call(std::string_view name) {
  if (const Operator* op = operator_named(name)) return {op};
  const NamedOperator named = understand_name(name);
  if (!named.moves_args) return named;
  throw InputError(fmt::format("'{0}' is {1} with other arguments; give it as a call of {1}",
                               printable(name, 60), named.op->name));
}

}  // namespace opsieve
