#include "ops/registry.h"

#include <unordered_map>
#include <utility>

#include "ops/declarations.h"
#include "ops/operator_names.h"

namespace opsieve {
namespace {

struct Registry {
  Registry() {
    Operators all;
    for (const auto declare : kDeclarations) std::ranges::move(declare(), std::back_inserter(all));
    for (Operator& op : joined({all, backward_operators(all), foreach_operators(all)}))
      built_in.push_back(&add(std::move(op)));
  }

  const Operator& add(Operator op) {
    const auto added = operators.insert(operators.end(), std::move(op));
    if (const auto [entry, is_new] = by_name.emplace(added->name, added); !is_new)
      replaced.splice(replaced.end(), operators, std::exchange(entry->second, added));
    return *added;
  }

  std::list<Operator> operators;
  Operators unlisted = program_operators();
  std::list<Operator> replaced;
  std::vector<const Operator*> built_in;
  std::unordered_map<std::string_view, std::list<Operator>::iterator> by_name;
};

// A batch asks for one operator thousands of times.
thread_local const Operator* last_named = nullptr;
thread_local int built_in_scopes = 0;

Registry& registry() {
  static Registry only;
  return only;
}

}  // namespace

Operators joined(std::initializer_list<Operators> groups) {
  Operators all;
  for (const Operators& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

const Operator& declared(const Operators& all, std::string_view name) {
  return all.at(std::ranges::find(all, name, &Operator::name) - all.begin());
}

const std::list<Operator>& all_operators() { return registry().operators; }

const std::vector<const Operator*>& built_in_operators() { return registry().built_in; }

const Operator& program_operator() { return registry().unlisted.front(); }

const Operator* unlisted_operator(std::string_view name) {
  const Operators& unlisted = registry().unlisted;
  const auto found = std::ranges::find(unlisted, lower(name), &Operator::name);
  return found == unlisted.end() ? nullptr : &*found;
}

std::vector<const Operator*> counted_operators() {
  std::vector<const Operator*> all;
  for (const Operator& op : all_operators()) all.push_back(&op);
  all.push_back(&program_operator());
  return all;
}

BuiltInNames::BuiltInNames() {
  ++built_in_scopes;
  last_named = nullptr;
}
BuiltInNames::~BuiltInNames() { --built_in_scopes; }

const Operator& add_operator(Operator op) {
  last_named = nullptr;
  return registry().add(std::move(op));
}

const Operator* operator_named(std::string_view name) {
  if (built_in_scopes > 0) {
    const std::list<Operator>& replaced = registry().replaced;
    const auto found = std::ranges::find(replaced, name, &Operator::name);
    if (found != replaced.end()) return &*found;
  }
  const auto& by_name = registry().by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : last_named = &*found->second;
}

const Operator& find_operator(std::string_view name) {
  // Names are short, so a loop is quicker than a call of memcmp.
  if (last_named != nullptr &&
      std::ranges::equal(last_named->name, name, [](char a, char b) { return a == b; }))
    return *last_named;
  if (const Operator* op = operator_named(name)) return *op;
  return *understand_name(name).op;
}

}  // namespace opsieve
