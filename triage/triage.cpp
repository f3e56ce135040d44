#include "triage/triage.h"

#include <fmt/core.h>

#include <algorithm>

#include "properties/simplicity.h"

namespace opsieve {
namespace {

WrongMap map_of(const Verdict& verdict) {
  if (!verdict.tally.first || verdict.tally.wrong > std::ssize(verdict.tally.wrong_at)) return {};
  return {verdict.results[verdict.tally.first->output].shape, verdict.tally.wrong_at};
}

// A few rows of some length show a bad tail or tile best.
double merit(const WrongMap& map) {
  return map.wrong.empty() ? -100
                           : -std::abs(std::log2(static_cast<double>(numel(map.shape)) / 600));
}

// Some earlier call damaged the heap. The one that then died says nothing about which.
bool is_bystander(const Finding& finding) {
  const Confirmed& example = finding.example;
  return example.verdict.kind == Kind::Crash &&
         (!example.c.before.empty() || (example.flaky && example.flaky->failures == 0));
}

bool same_defect(const Finding& a, const Finding& b) {
  if (a.known && b.known) return a.known->entry == b.known->entry;
  if (is_bystander(a) && is_bystander(b))
    return a.example.c.op == b.example.c.op && a.shared() == b.shared() && !a.known && !b.known;
  return a.known.has_value() == b.known.has_value() && symptom_of(a.kind) == symptom_of(b.kind) &&
         same_failure(a.example.verdict, b.example.verdict) &&
         std::ranges::count(a.manners, b.example.manner()) > 0 &&
         a.example.c.before.empty() == b.example.c.before.empty() &&
         (a.trigger.explains(Look(b.example.c)) || b.trigger.explains(Look(a.example.c)));
}

void absorb(Finding& into, Finding other) {
  into.cases += other.cases;
  into.kind = std::min(into.kind, other.kind);
  if (merit(other.map) > merit(into.map)) into.map = std::move(other.map);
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
  const bool faint = into.example.verdict.near && into.kind != Kind::Precision;
  const bool other_faint = other.example.verdict.near && into.kind != Kind::Precision;
  if (faint != other_faint ? faint : simpler(other.example.c, into.example.c)) {
    into.example = std::move(other.example);
    into.device = std::move(other.device);
    into.kernels = std::move(other.kernels);
    into.device_description = std::move(other.device_description);
    into.profile = std::move(other.profile);
  }
}

// A case that shrank to this finding has shown that it also fails where a variation did not.
void widen(Finding& finding, const Look& raw) {
  const Look minimal(finding.example.c);
  if (&minimal.table != &raw.table) return;
  for (Condition& condition : finding.trigger.conditions) {
    if (condition.facet == "dtype" && condition.holds_for_kin(raw.traits))
      condition.allow(raw.traits);
  }
  std::erase_if(finding.trigger.conditions, [&](const Condition& condition) {
    const bool plain =
        (minimal.traits & condition.mask & minimal.table.of_sort(Trait::Sort::Plain)).any();
    return plain && !condition.holds(raw.traits);
  });
}

}  // namespace

std::vector<Failure> Triage::try_known(Tester& tester, const std::vector<const Operator*>& ops) {
  std::vector<Failure> failures;
  for (KnownIssue& issue : options_.known) {
    if (!issue.example || std::ranges::count(ops, &find_operator(issue.trigger.op)) == 0) continue;
    Verdict verdict = tester.test_alone(*issue.example);
    for (int run = 0; run < 200 && issue.kind == Kind::Flaky && !verdict.failed(); ++run) {
      verdict = tester.test(*issue.example);
    }
    issue.fixed = !verdict.failed() && verdict.status != Verdict::Status::Unsupported;
    if (verdict.failed()) failures.push_back({*issue.example, std::move(verdict)});
  }
  return failures;
}

// A broad trigger must not hide a second defect. So a match is shrunk all the same when it fails in
// a new manner or has a trait seldom seen there, and now and then while time allows.
Triage::Match Triage::recognize(const Verdict& verdict, const Look& look) {
  constexpr int64_t kSampleEvery = 16;
  constexpr int kSamplesPerTrait = 3;
  const std::scoped_lock lock(mutex_);
  Group* best = nullptr;
  for (Group& group : groups_) {
    const Trigger& trigger = group.finding.trigger;
    if (!same_failure(group.finding.example.verdict, verdict) || !trigger.matches(look)) continue;
    if (!group.manners_sampled.contains({verdict.manner, verdict.tally.wrong_outputs})) continue;
    if (best == nullptr || trigger.conditions.size() > best->finding.trigger.conditions.size())
      best = &group;
  }
  if (best == nullptr) return Match::None;
  bool novel = false;
  for (size_t i = 0; i < look.traits.size(); ++i)
    novel |= look.traits[i] && best->samples_by_trait[i] < kSamplesPerTrait;
  const bool due = ++best->matches % kSampleEvery == 0 && verdict.kind != Kind::Hang;
  if (((novel && !verdict.retired) || due) && sampling_seconds_ < 2 + clock_.seconds() / 5)
    return Match::Sample;
  ++best->finding.cases;
  return Match::Counted;
}

Finding Triage::examine(Tester& tester, const Failure& failure,
                        std::span<const Case> earlier) const {
  const Confirmed confirmed = confirm(tester, failure, earlier);
  const bool as_it_is = options_.keep_cases && options_.known.empty();
  const Confirmed minimal = as_it_is ? confirmed : minimize(tester, confirmed, options_.limits);
  Finding finding{.example = options_.keep_cases ? confirmed : minimal,
                  .map = map_of(failure.verdict),
                  .device = tester.setup().device,
                  .device_description = tester.device().description(),
                  .profile = tester.setup().profile.name()};
  if (tester.kernels() != nullptr) finding.kernels = *tester.kernels();
  finding.kind = finding.example.kind();
  finding.manners = {finding.example.manner()};
  finding.trigger = learn_trigger(tester, finding.example, finding.example.flaky ? 16 : 1,
                                  options_.limits.seconds);
  const Look look(minimal.c);
  const auto known = std::ranges::find_if(
      options_.known, [&](const KnownIssue& issue) { return issue.explains(minimal, look); });
  if (known != options_.known.end()) finding.known = *known;
  return finding;
}

void Triage::merge(Finding finding, const Verdict& raw, const Look& look) {
  auto group = std::ranges::find_if(groups_, [&](const Group& g) {
    return !options_.keep_cases && same_defect(g.finding, finding);
  });
  if (group == groups_.end()) {
    if (options_.on_found) options_.on_found(finding);
    group = groups_.insert(group, {std::move(finding)});
  } else {
    absorb(group->finding, std::move(finding));
  }
  if (!options_.keep_cases) widen(group->finding, look);
  for (size_t i = 0; i < look.traits.size(); ++i) group->samples_by_trait[i] += look.traits[i];
  group->manners_sampled.emplace(raw.manner, raw.tally.wrong_outputs);
}

void Triage::add(Tester& tester, const Failure& failure, std::span<const Case> earlier,
                 const std::string& source) {
  const Look look(failure.c);
  const Match match = options_.keep_cases ? Match::None : recognize(failure.verdict, look);
  if (match == Match::Counted) return;
  const Stopwatch spent;
  Finding finding = examine(tester, failure, earlier);
  tester.retire();  // what it has just tried must not be blamed on the next case of the search
  if (options_.keep_cases) finding.source = source;
  const std::scoped_lock lock(mutex_);
  if (match == Match::Sample) sampling_seconds_ += spent.seconds();
  merge(std::move(finding), failure.verdict, look);
}

std::vector<Hazard> Triage::hazards() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Hazard> hazards;
  for (const Group& group : groups_) {
    const Finding& finding = group.finding;
    if (finding.kind <= Kind::Hang && finding.example.c.before.empty() && !finding.example.flaky)
      hazards.push_back({finding.kind, finding.trigger});
  }
  return hazards;
}

std::vector<Finding> Triage::findings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Finding> findings;
  for (const Group& group : groups_) {
    // Triggers widen as a search goes on, so two groups may have come to explain each other.
    const auto same = std::ranges::find_if(findings, [&](const Finding& f) {
      return !options_.keep_cases && same_defect(f, group.finding);
    });
    if (same == findings.end()) {
      findings.push_back(group.finding);
    } else {
      absorb(*same, group.finding);
    }
  }
  for (Finding& f : findings) f.id = f.known && !f.known->id.empty() ? f.known->id : make_id(f);
  std::ranges::stable_sort(findings, {}, [](const Finding& f) {
    return std::tuple(!f.is_new(), f.shared(), f.kind, f.id);
  });
  std::map<std::string, int> uses;
  for (Finding& f : findings) {
    if (const int use = ++uses[f.id]; use > 1) f.id += fmt::format("-{}", use);
  }
  return findings;
}

void Triage::report_to(Run& run) const {
  run.findings = findings();
  run.had_known = !options_.known.empty();
  std::ranges::copy_if(options_.known, std::back_inserter(run.fixed), &KnownIssue::fixed);
}

}  // namespace opsieve
