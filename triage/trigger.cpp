#include "triage/trigger.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

bool same_order_of_size(int64_t a, int64_t b) {
  constexpr int64_t kFactor = 4;
  return std::max(a, b) < kFactor * std::max(std::min(a, b), kFactor);
}

// The shorter of "float16 or bfloat16" and "any dtype but bool".
std::string dtypes_text(const std::string& op, const Names& dtypes) {
  Names others;
  for (const DType dtype : find_operator(op).dtypes) {
    if (std::ranges::count(dtypes, name(dtype)) == 0) others.push_back(name(dtype));
  }
  const bool by_exception = !others.empty() && others.size() + 3 < dtypes.size();
  return by_exception ? "any dtype but " + join_or(others) : join_or(dtypes);
}

}  // namespace

std::string dtype_group(DType dtype) {
  constexpr std::array kGroups{"bool", "integer", "float", "complex"};
  if (is_float8(dtype)) return "float8";
  return is_half(dtype) ? "half" : kGroups[static_cast<size_t>(category(dtype))];
}

CaseTraits::CaseTraits(const Case& c)
    : table(Traits::of(c.op)),
      traits(table.in(c)),
      elements(elements_of(c)),
      is_gradient(c.is_gradient()) {}

bool Condition::holds(const TraitSet& traits) const {
  return any || std::ranges::any_of(alternatives,
                                    [&](const TraitSet& all) { return (all & ~traits).none(); });
}

// Dtype traits come first, in the order of the dtypes.
bool Condition::holds_for_dtype_group(const TraitSet& traits) const {
  return std::ranges::any_of(all_dtypes(), [&](DType own) {
    return traits[static_cast<size_t>(own)] && std::ranges::any_of(all_dtypes(), [&](DType other) {
             return dtype_group(other) == dtype_group(own) &&
                    holds(TraitSet().set(static_cast<size_t>(other)));
           });
  });
}

void Condition::allow(const TraitSet& traits) {
  if (std::ranges::count(alternatives, traits & mask) > 0) return;
  alternatives.push_back(traits & mask);
  std::ranges::sort(alternatives, {}, [](const TraitSet& set) { return set.to_string(); });
}

bool Trigger::matches(const CaseTraits& classified, bool or_similar) const {
  if (&classified.table != &Traits::of(op) || (elements > 1 && classified.elements < elements))
    return false;
  // A defect of a call says nothing of its gradients.
  if (classified.is_gradient &&
      std::ranges::count(conditions, kGradientFacet, &Condition::facet) == 0)
    return false;
  TraitSet traits = classified.table.with_implied(classified.traits);
  if (or_similar) traits |= classified.table.coarse(traits);
  return std::ranges::all_of(conditions, [&](const Condition& c) {
    return or_similar && c.facet == "dtype" ? c.holds_for_dtype_group(traits) : c.holds(traits);
  });
}

bool Trigger::explains(const CaseTraits& minimal) const {
  if (&minimal.table != &Traits::of(op)) return false;
  if (elements && !same_order_of_size(*elements, minimal.elements)) return false;
  TraitSet unexplained = minimal.traits & minimal.table.of_sort(Trait::Sort::Unusual);
  for (const Condition& c : conditions) {
    const auto alike = [&](const TraitSet& all) {
      return minimal.table.coarse(all) == minimal.table.coarse(minimal.traits & c.mask);
    };
    const bool same = c.facet == "dtype" ? c.holds_for_dtype_group(minimal.traits)
                                         : std::ranges::any_of(c.alternatives, alike);
    if (!c.any && !same) return false;
    unexplained &= ~c.mask;
  }
  return unexplained.none();
}

Condition& Trigger::on(const std::string& facet) {
  const Traits& table = Traits::of(op);
  const auto order = [&](const std::string& name) {
    return std::ranges::find(table.facets(), name);
  };
  const auto place = std::ranges::find_if(
      conditions, [&](const Condition& c) { return order(c.facet) >= order(facet); });
  if (place != conditions.end() && place->facet == facet) return *place;
  return *conditions.insert(place, {facet, table.of_facet(facet)});
}

Names Trigger::alternatives(const Condition& condition) const {
  if (condition.any) return {"any"};
  Names parts;
  for (const TraitSet& all : condition.alternatives)
    parts.push_back(join(Traits::of(op).values(all), " + "));
  return parts;
}

std::string Trigger::text() const {
  const auto mentions = [&](const char* facet) {
    return std::ranges::count(conditions, facet, &Condition::facet) > 0;
  };
  Names parts;
  if (!mentions("dtype")) parts.emplace_back("any dtype");
  for (const Condition& c : conditions) {
    const Names values = alternatives(c);
    parts.push_back(c.facet == "dtype" ? dtypes_text(op, values)
                                       : fmt::format("{}: {}", c.facet, join_or(values)));
  }
  if (!learned) return "seen in " + join(parts, "; ") + "; what else it needs was not tried";
  if (elements > 1) parts.push_back(with_commas(*elements) + " or more elements");
  if (!mentions("layout")) parts.emplace_back("any layout");
  return join(parts, "; ");
}

}  // namespace opsieve
