#include "ops/aten.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/error.h"
#include "ops/operator.h"

namespace opsieve {

void rename_arg(Case& c, const std::string& from, const std::string& to) {
  std::ranges::replace(c.keywords, from, to);
  for (NamedArg& arg : c.args.items) {
    if (arg.name == from) arg.name = to;
  }
}

const Tensor* tensor_arg(const Case& c, const std::string& name) {
  const auto found = std::ranges::find(c.keywords, name);
  if (found == c.keywords.end()) return nullptr;
  return c.tensor(c.inputs.size() - (c.keywords.end() - found));
}

Tensor* tensor_arg(Case& c, const std::string& name) {
  return const_cast<Tensor*>(tensor_arg(std::as_const(c), name));
}

void erase_args(Case& c, const Names& names) {
  for (const std::string& name : names) {
    c.args.erase(name);
    const auto found = std::ranges::find(c.keywords, name);
    if (found == c.keywords.end()) continue;
    c.erase_inputs(c.inputs.size() - (c.keywords.end() - found), 1);
    c.keywords.erase(found);
  }
}

void add_placeholder(Case& c, const std::string& name, DType dtype, const Shape& shape) {
  c.inputs.emplace_back(make_tensor(dtype, shape, {Number{}}));
  c.keywords.push_back(name);
}

std::function<bool(Case&)> renaming(const std::string& changes) {
  return [=](Case& c) {
    for (const std::string& change : split(changes, ' ')) {
      const Names names = split(change, '=');
      names.size() == 2 ? rename_arg(c, names[0], names[1]) : erase_args(c, names);
    }
    return true;
  };
}

void name_choice(Case& c, const std::string& name, const Names& choices) {
  const auto number = static_cast<size_t>(c.args.integer(name, -1));
  if (number < choices.size()) c.args.set(name, choices[number]);
}

Case from_aten(const Case& call) {
  const auto as_call_of = [](const Operator& op, Case c) {
    c.op = op.name;
    if (!op.has_in_place) c.form = Form::Function;
    if (op.function.empty()) c.form = Form::InPlace;
    return c;
  };
  static const auto by_name = [] {
    std::multimap<std::string, std::pair<const Operator*, const AtenNames*>> all;
    for (const Operator* op : built_in_operators()) {
      for (const AtenNames& aten : op->aten) {
        for (const std::string& name : split(aten.names, ' ')) all.insert({name, {op, &aten}});
      }
    }
    return all;
  }();
  const auto [first, end] = by_name.equal_range(call.op);
  for (auto entry = first; entry != end; ++entry) {
    const auto [op, aten] = entry->second;
    Case c = call;
    if (aten->translate == nullptr || aten->translate(c)) return as_call_of(*op, std::move(c));
  }
  if (first != end) throw InputError("no operator takes these arguments");
  const Operator* op = operator_named(call.op);
  if (op == nullptr) throw NoSuchOperator();
  return as_call_of(*op, call);
}

}  // namespace opsieve
