#include "triage/causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "triage/harm.h"

namespace opsieve {
namespace {

// Whether a diagnosis already says why the case needs what it has of this facet. Arguments and
// operands differ from operator to operator, so beside a diagnosis they do not count.
bool accounts_for(const Diagnosis& diagnosis, const std::string& facet) {
  const std::string mistake = diagnosis.mistake();
  if (facet == "options") return false;
  if (facet == "layout" || facet == "call")
    return mistake != "terms" && mistake != "unwritten" && mistake != "factor";
  return true;
}

// A finding, with what is compared.
struct Member {
  explicit Member(const Finding& of)
      : finding(&of), harm(harm_of(of)), classified(of.example.c), stem(stem_of(of.example.c.op)) {
    const TraitSet coarse = classified.table.coarse(classified.traits);
    for (size_t i = 0; const Trait& trait : classified.table.all()) {
      if (!coarse[i++] || trait.sort != Trait::Sort::Unusual) continue;
      if (!of.trigger.learned || trait.facet == kGradientFacet) continue;
      if (of.diagnosis && accounts_for(*of.diagnosis, trait.facet)) continue;
      needs.insert(trait.value == "huge" ? "values: huge or tiny"
                                         : trait.facet + ": " + trait.value);
    }
    if (std::ranges::count(of.trigger.conditions, kStridesFacet, &Condition::facet) > 0 &&
        !of.diagnosis)
      needs.insert("unusual strides");
    if (is_backward(of.example.c) && !of.diagnosis) needs.insert("backward");
    const auto& conditions = of.trigger.conditions;
    const auto on_dtype = std::ranges::find(conditions, "dtype", &Condition::facet);
    for (const DType dtype : all_dtypes()) {
      if (on_dtype == conditions.end() ||
          on_dtype->holds(TraitSet().set(static_cast<size_t>(dtype))))
        dtype_groups.insert(dtype_group(dtype));
    }
  }

  const Verdict& verdict() const { return finding->example.verdict; }
  // A known issue's author has said what it is.
  std::string reason() const { return finding->known ? finding->known->reason : ""; }

  const Finding* finding;
  double harm;
  CaseTraits classified;
  std::string stem;
  std::set<std::string> needs;  // its unusual traits, but for those that its diagnosis explains
  std::set<std::string> dtype_groups;
};

// Near overflow a case cannot be moved to another dtype, so its trigger has just the one.
bool share_a_dtype(const Member& a, const Member& b) {
  const Names& notes = a.finding->trigger.notes;
  return (!notes.empty() && notes == b.finding->trigger.notes) ||
         std::ranges::find_first_of(a.dtype_groups, b.dtype_groups) != a.dtype_groups.end();
}

// Whether `b`, which has no diagnosis, has all that `a` needs in the same operator.
bool is_special_case(const Member& a, const Member& b) {
  const auto is_slight = [](const Member& x) { return x.finding->kind == Kind::Precision; };
  const bool only_rounds = a.finding->diagnosis && a.finding->diagnosis->mistake() == "steps";
  return a.finding->trigger.matches(b.classified, true) &&
         (is_slight(b) || (!is_slight(a) && !only_rounds));
}

bool have_one_cause(const Member& a, const Member& b) {
  if (a.finding->standing() != b.finding->standing()) return false;
  if (!a.reason().empty() || !b.reason().empty()) return a.reason() == b.reason();
  const auto& [first, second] = std::tie(a.finding->diagnosis, b.finding->diagnosis);
  if (first && second) {
    return first->name == second->name &&
           (a.stem == b.stem || (a.needs == b.needs && share_a_dtype(a, b)));
  }
  const Kind symptom = a.verdict().symptom();
  const bool same_manner = a.finding->example.manner() == b.finding->example.manner();
  if (a.finding->example.c.is_program() || b.finding->example.c.is_program())
    return a.stem == b.stem && same_manner && !a.verdict().aliased.empty();
  // A kernel that misses its output both leaves it wrong and writes beside it.
  const auto is_result = [](Kind kind) { return kind == Kind::Value || kind == Kind::Memory; };
  if (is_result(symptom) ? !is_result(b.verdict().symptom())
                         : symptom != b.verdict().symptom() || !same_manner)
    return false;
  if (!share_a_dtype(a, b)) return false;
  if (a.stem == b.stem) {
    return (a.needs == b.needs && !first && !second) || symptom == Kind::Error ||
           (!second && is_special_case(a, b)) || (!first && is_special_case(b, a));
  }
  // A wrong number on any input says nothing of its cause.
  const bool is_telling = !is_result(symptom) || a.needs.size() > a.needs.count("backward");
  return !first && !second && same_manner && a.needs == b.needs && is_telling;
}

std::string title_of(const std::vector<const Member*>& members) {
  const Member& first = *members[0];
  if (!first.reason().empty()) return first.reason();
  if (first.finding->diagnosis) return first.finding->diagnosis->title;
  Names shared;
  for (const Names& step : members.size() == 1 ? first.classified.steps : std::vector<Names>{})
    shared.push_back(step_text(step));
  for (const std::string& need : first.needs) {
    if (std::ranges::all_of(members, [&](auto* x) { return x->needs.contains(need); }))
      shared.push_back(need);
  }
  if (!first.finding->trigger.learned) shared.emplace_back("not shrunk");
  return first.finding->example.manner() + (shared.empty() ? "" : " (" + join(shared, "; ") + ")");
}

Cause cause_from(std::vector<const Member*> members) {
  Cause cause{.title = title_of(members), .diagnosis = members[0]->finding->diagnosis};
  const std::string key = cause.diagnosis ? cause.diagnosis->name : members[0]->stem + cause.title;
  cause.id = fmt::format(
      "{}-{:04x}", cause.diagnosis ? cause.diagnosis->mistake() : name(members[0]->finding->kind),
      random_word(stable_hash(key), 0) & 0xFFFF);
  std::ranges::stable_sort(members, std::greater(), &Member::harm);
  for (const Member* member : members) cause.findings.push_back(member->finding);
  return cause;
}

}  // namespace

Names Cause::operators() const {
  Names ops;
  for (const Finding* finding : findings) {
    if (std::ranges::count(ops, finding->example.c.op) == 0) ops.push_back(finding->example.c.op);
  }
  return ops;
}

std::string stem_of(std::string_view op) {
  static const std::regex affixes("^_foreach_|_backward$|_statistics$|[123]d(?=_|$)");
  return std::regex_replace(std::string(op), affixes, "");
}

std::vector<Cause> causes_of(std::span<const Finding> findings) {
  std::vector<const Member*> order;
  const std::vector<Member> members(findings.begin(), findings.end());
  order.reserve(members.size());
  for (const Member& member : members) order.push_back(&member);
  // Those with a diagnosis found their causes first, and so none joins two.
  std::ranges::stable_sort(order, {}, [](const Member* x) {
    return std::tuple(!x->finding->diagnosis, !x->finding->trigger.learned, x->needs.size(),
                      -x->harm);
  });
  std::vector<std::vector<const Member*>> groups;
  for (const Member* member : order) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<const Member*>& others) {
      return std::ranges::any_of(others, [&](const Member* other) {
        // One that joined a diagnosis by its operator alone brings in no other operator.
        const bool vouches = other->finding->diagnosis || !others[0]->finding->diagnosis ||
                             other->stem == member->stem;
        return vouches && have_one_cause(*other, *member);
      });
    });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(member);
  }
  std::ranges::stable_sort(groups, {}, [](const std::vector<const Member*>& group) {
    const Member& worst = *std::ranges::max(group, {}, &Member::harm);
    return std::tuple(!worst.finding->is_new(), worst.finding->shared(), -worst.harm);
  });
  std::vector<Cause> causes;
  std::map<std::string, int> uses;
  for (const std::vector<const Member*>& group : groups) {
    Cause& cause = causes.emplace_back(cause_from(group));
    if (const int use = ++uses[cause.id]; use > 1) cause.id += fmt::format("-{}", use);
  }
  return causes;
}

}  // namespace opsieve
