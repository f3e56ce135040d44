#include "triage/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

constexpr int kSamplesToTrust = 3;
// For each Excess, how many failures must be shrunk and turn out to be known before the rest are
// only counted.
constexpr std::array kSamplesBeforeCounting{0, 3, 12};

// Of a map for the report: one of about 600 elements shows a wrong tail or tile best.
double usefulness(const WrongMap& map) {
  return map.wrong.empty() ? -100
                           : -std::abs(std::log2(static_cast<double>(numel(map.shape)) / 600));
}

// An earlier call damaged the heap, and the call that then crashed does not tell which one.
bool is_delayed_crash(const Finding& finding) {
  const Confirmed& example = finding.example;
  return example.verdict.kind == Kind::Crash &&
         (!example.c.before.empty() || (example.flaky && example.flaky->failures == 0));
}

bool same_defect(const Finding& a, const Finding& b) {
  if (a.known && b.known && !a.known->is_lent && !b.known->is_lent)
    return a.known->entry == b.known->entry;
  if (a.known && b.known && !a.trigger.learned && !b.trigger.learned)
    return a.known->entry == b.known->entry && a.example.c.op == b.example.c.op;
  if (is_delayed_crash(a) && is_delayed_crash(b))
    return a.example.c.op == b.example.c.op && a.shared() == b.shared() && !a.known && !b.known;
  return a.known.has_value() == b.known.has_value() && symptom_of(a.kind) == symptom_of(b.kind) &&
         same_failure(a.example.verdict, b.example.verdict) &&
         std::ranges::count(a.manners, b.example.manner()) > 0 &&
         a.example.c.before.empty() == b.example.c.before.empty() &&
         (a.trigger.explains(CaseTraits(b.example.c)) ||
          b.trigger.explains(CaseTraits(a.example.c)));
}

void count_toward(Finding& into, const Finding& other) {
  into.cases += other.cases;
  into.only_generated &= other.only_generated;
  if (into.first_seen && other.first_seen &&
      other.first_seen->origin.time < into.first_seen->origin.time)
    into.first_seen = other.first_seen;
}

void merge_into(Finding& into, Finding other) {
  count_toward(into, other);
  if (into.limit && other.limit) {
    into.limit = {std::max(into.limit->worst, other.limit->worst),
                  std::max(into.limit->typical, other.limit->typical),
                  std::max(into.limit->nearby, other.limit->nearby)};
  }
  into.kind = std::min(into.kind, other.kind);
  if (usefulness(other.map) > usefulness(into.map)) into.map = std::move(other.map);
  std::erase_if(into.trigger.conditions, [&](const Condition& own) {
    return std::ranges::count(other.trigger.conditions, own.facet, &Condition::facet) == 0;
  });
  for (Condition& own : into.trigger.conditions) {
    for (const TraitSet& alternative : other.trigger.on(own.facet).alternatives)
      own.allow(alternative);
  }
  into.trigger.elements = std::min(into.trigger.elements, other.trigger.elements);
  if (std::ranges::count(into.manners, other.manners[0]) == 0)
    into.manners.push_back(other.manners[0]);
  const bool near_miss = into.example.verdict.near && into.kind != Kind::Precision;
  const bool other_near_miss = other.example.verdict.near && into.kind != Kind::Precision;
  if (near_miss != other_near_miss ? near_miss : simpler(other.example.c, into.example.c)) {
    into.example = std::move(other.example);
    into.trigger.notes = std::move(other.trigger.notes);
    into.diagnosis = std::move(other.diagnosis);
    into.unshrunk = std::move(other.unshrunk);
    into.device = std::move(other.device);
    into.kernels = std::move(other.kernels);
    into.device_description = std::move(other.device_description);
    into.profile = std::move(other.profile);
  }
}

// Most programs have an `add` or a `mul`, so those alone do not say why one failed.
bool is_only_arithmetic(const Finding& finding) {
  const auto has_symbol = [](const Case& step) {
    return !find_operator(step.op).symbols.empty() && step.form != Form::InPlace;
  };
  return !finding.trigger.steps.empty() && std::ranges::all_of(finding.example.c.steps, has_symbol);
}

// A case that shrank to this finding fails too, so the trigger is widened to include it.
void widen(Finding& finding, const CaseTraits& raw) {
  const CaseTraits minimal(finding.example.c);
  if (&minimal.table != &raw.table) return;
  for (Condition& condition : finding.trigger.conditions) {
    if (condition.facet == "dtype" && condition.holds_for_dtype_group(raw.traits))
      condition.allow(raw.traits);
  }
  std::erase_if(finding.trigger.conditions, [&](const Condition& condition) {
    const bool plain =
        (minimal.traits & condition.mask & minimal.table.of_sort(Trait::Sort::Plain)).any();
    return plain && !condition.holds(raw.traits);
  });
}

}  // namespace

bool Group::accepts(const Failure& failure, const CaseTraits& classified) const {
  const Verdict& verdict = failure.verdict;
  if (!same_failure(finding.example.verdict, verdict) || !finding.trigger.matches(classified) ||
      !manners_sampled.contains({verdict.manner, verdict.tally.wrong_outputs}))
    return false;
  if (is_only_arithmetic(finding) && !finding.trigger.explains(classified)) return false;
  if (!finding.known) return true;
  if (finding.known->is_lent && !finding.trigger.learned) return false;
  const auto excess = static_cast<size_t>(finding.known->excess(failure));
  return finding.known->covers(failure) &&
         samples_by_excess[excess] >= kSamplesBeforeCounting[excess];
}

bool Group::is_novel(const CaseTraits& classified) const {
  for (size_t i = 0; i < classified.traits.size(); ++i) {
    if (classified.traits[i] && samples_by_trait[i] < kSamplesToTrust) return true;
  }
  return false;
}

Group* Groups::find(const Failure& failure, const CaseTraits& classified) {
  const auto narrowness = [](const Group& g) { return g.finding.trigger.conditions.size(); };
  Group* best = nullptr;
  for (Group& group : groups_) {
    if (apart_ || !group.accepts(failure, classified)) continue;
    if (best == nullptr || narrowness(group) > narrowness(*best)) best = &group;
  }
  return best;
}

bool Groups::add(Finding finding, const Failure& raw) {
  auto group = std::ranges::find_if(
      groups_, [&](const Group& g) { return !apart_ && same_defect(g.finding, finding); });
  const bool first = group == groups_.end();
  if (first) {
    group = groups_.insert(group, {std::move(finding)});
  } else {
    merge_into(group->finding, std::move(finding));
  }
  const CaseTraits classified(raw.c);
  if (!apart_) widen(group->finding, classified);
  for (size_t i = 0; i < classified.traits.size(); ++i)
    group->samples_by_trait[i] += classified.traits[i];
  group->manners_sampled.emplace(raw.verdict.manner, raw.verdict.tally.wrong_outputs);
  if (const auto& issue = group->finding.known)
    ++group->samples_by_excess[static_cast<size_t>(issue->excess(raw))];
  return first;
}

bool Groups::add_unshrunk(Finding finding) {
  // Two programs that fail may have nothing else in common, so the first few stay apart.
  constexpr int64_t kMostApart = 20;
  const auto is_unshrunk_program = [](const Group& g) {
    return g.finding.example.c.is_program() && !g.finding.unshrunk.empty();
  };
  const bool stays_apart = finding.example.c.is_program() && finding.kind != Kind::Compile &&
                           std::ranges::count_if(groups_, is_unshrunk_program) < kMostApart;
  const auto group = std::ranges::find_if(groups_, [&](const Group& g) {
    const Finding& other = g.finding;
    if (apart_ || other.known || finding.known) return !apart_ && same_defect(other, finding);
    return other.example.c.op == finding.example.c.op && !stays_apart &&
           other.example.c.is_gradient() == finding.example.c.is_gradient() &&
           same_failure(other.example.verdict, finding.example.verdict) &&
           (!other.unshrunk.empty() || other.example.manner() == finding.example.manner());
  });
  if (group == groups_.end()) {
    groups_.push_back({std::move(finding)});
    return true;
  }
  count_toward(group->finding, finding);
  return false;
}

void Groups::remove(const Case& example) {
  std::erase_if(groups_, [&](const Group& g) { return g.finding.example.c == example; });
}

std::vector<Finding> Groups::findings() const {
  std::vector<Finding> findings;
  for (const Group& group : groups_) {
    // Triggers widen as a search goes on, so two groups may have come to explain each other.
    const auto same = std::ranges::find_if(
        findings, [&](const Finding& f) { return !apart_ && same_defect(f, group.finding); });
    if (same == findings.end()) {
      findings.push_back(group.finding);
    } else {
      merge_into(*same, group.finding);
    }
  }
  for (Finding& f : findings) f.id = f.known && !f.known->id.empty() ? f.known->id : make_id(f);
  std::ranges::stable_sort(findings, {}, [](const Finding& f) {
    return std::tuple(!f.is_new(), f.shared(), f.kind, f.id);
  });
  std::map<std::string, int> uses;
  // A known issue keeps its own id.
  for (const bool known : {true, false}) {
    for (Finding& f : findings) {
      const int use = f.known.has_value() == known ? ++uses[f.id] : 0;
      if (use > 1) f.id += fmt::format("-{}", use);
    }
  }
  return findings;
}

}  // namespace opsieve
