#include "triage/trigger.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/geometry/loop_nest.h"
#include "ops/operator_names.h"
#include "ops/program/steps.h"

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

// Sorted, so that neither the order of the steps nor that of their operands counts.
std::vector<Names> steps_of(const Case& c) {
  std::set<Names> steps;
  for (const Case& step : c.steps) {
    std::set<std::string> sources;
    for (const auto& [input, ref] : step.reads) {
      if (!ref.is_input()) sources.insert(step_name(c.steps[ref.step]));
    }
    Names described{step_name(step)};
    described.insert(described.end(), sources.begin(), sources.end());
    steps.insert(std::move(described));
  }
  return {steps.begin(), steps.end()};
}

bool has_steps(const std::vector<Names>& all, const std::vector<Names>& wanted) {
  return std::ranges::all_of(wanted, [&](const Names& step) {
    return std::ranges::any_of(all, [&](const Names& own) {
      return own[0] == step[0] &&
             std::includes(own.begin() + 1, own.end(), step.begin() + 1, step.end());
    });
  });
}

}  // namespace

std::string step_text(const Names& step) {
  return step[0] + (step.size() > 1 ? "(" + join({step.begin() + 1, step.end()}, ", ") + ")" : "");
}

Names parse_step(std::string_view text) {
  std::string words(text);
  std::ranges::replace_if(words, [](char c) { return c == '(' || c == ')'; }, ',');
  Names step = split(words, ',');
  if (step.empty()) throw InputError("expected a step, such as \"add(mul)\"");
  for (std::string& word : step) {
    const NamedOperator named = understand_name(word);
    word =
        step_name({.op = named.op->name, .form = named.in_place ? Form::InPlace : Form::Function});
  }
  std::sort(step.begin() + 1, step.end());
  step.erase(std::unique(step.begin() + 1, step.end()), step.end());
  return step;
}

std::string dtype_group(DType dtype) {
  constexpr std::array kGroups{"bool", "integer", "float", "complex"};
  if (is_float8(dtype)) return "float8";
  return is_half(dtype) ? "half" : kGroups[static_cast<size_t>(category(dtype))];
}

CaseTraits::CaseTraits(const Case& c, const Plan& forward)
    : table(Traits::of(c.op)),
      traits(table.in(c, forward)),
      elements(elements_of(c)),
      is_gradient(c.is_gradient()),
      steps(steps_of(c)) {}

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
  if (!has_steps(classified.steps, steps)) return false;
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
  if (!steps.empty() && (steps.size() != minimal.steps.size() || !has_steps(minimal.steps, steps)))
    return false;
  // Without steps, a program's trigger stands for every failure in its manner.
  if (steps.empty() && !minimal.steps.empty()) return matches(minimal, true);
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
  Names calls;
  std::ranges::transform(steps, std::back_inserter(calls), step_text);
  if (!calls.empty()) parts.push_back("steps: " + join(calls, ", "));
  const bool is_program = &find_operator(op) == &program_operator();
  if (!is_program && !mentions("dtype")) parts.emplace_back("any dtype");
  for (const Condition& c : conditions) {
    Names values = alternatives(c);
    if (c.facet == kStridesFacet) values[0] += ", if only in a dimension of length 1";
    parts.push_back(c.facet == "dtype" ? dtypes_text(op, values)
                                       : fmt::format("{}: {}", c.facet, join_or(values)));
  }
  if (!learned) return "seen in " + join(parts, "; ") + "; what else it needs was not tried";
  if (is_program)
    return parts.empty() ? "any program that fails in this manner" : join(parts, "; ");
  parts.insert(parts.end(), notes.begin(), notes.end());
  if (elements > 1) parts.push_back(with_commas(*elements) + " or more elements");
  if (!mentions("layout") && !mentions(kStridesFacet)) parts.emplace_back("any layout");
  return join(parts, "; ");
}

}  // namespace opsieve
