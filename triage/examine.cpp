#include "triage/examine.h"

#include <algorithm>

namespace opsieve {
namespace {

WrongMap map_of(const Verdict& verdict) {
  if (!verdict.tally.first || verdict.tally.wrong > std::ssize(verdict.tally.wrong_at)) return {};
  return {verdict.results[verdict.tally.first->output].shape, verdict.tally.wrong_at};
}

// Elements that one defect leaves unwritten in a view are no excuse for another that needs no view.
bool lacks_layout_of(const KnownIssue& issue, Tester& tester, const Failure& failure) {
  if (!issue.example || !issue.example->any_tensor(has_own_layout)) return false;
  Case plain = failure.c;
  for (Tensor* t : plain.tensors()) {
    if (has_own_layout(*t)) *t = plain_copy(*t);
  }
  return plain == failure.c || same_failure(failure.verdict, tester.test(plain));
}

}  // namespace

void set_example(Finding& finding, const Confirmed& example) {
  finding.example = example;
  finding.kind = example.kind();
  finding.manners = {example.manner()};
  finding.trigger = {.op = example.c.op, .learned = false};
  const CaseTraits classified(example.c);
  const TraitSet traits = classified.traits;
  if (finding.kind != Kind::Compile) finding.trigger.steps = classified.steps;
  finding.trigger.on("dtype").allow(traits);
  if (example.c.is_gradient()) finding.trigger.on(kGradientFacet).allow(traits);
}

Finding as_found(const Tester& tester, const Failure& failure) {
  Finding finding{.map = map_of(failure.verdict),
                  .device = tester.setup().device,
                  .device_description = tester.device().description(),
                  .profile = tester.setup().profile.name()};
  if (tester.kernels() != nullptr) finding.kernels = *tester.kernels();
  set_example(finding, {failure});
  return finding;
}

Confirmed Examiner::confirmed(const FoundFailure& found) const {
  const bool spares_worker =
      tester.device().slow_to_restart() || (is_sample && found.verdict.symptom() == Kind::Value);
  if (spares_worker && !found.needs_fresh_worker) {
    if (std::optional<Confirmed> again = confirm_in_used_worker(tester, found)) return *again;
  }
  std::vector<Case> earlier;
  earlier.reserve(found.earlier.size());
  for (const auto& call : found.earlier) earlier.push_back(*call);
  return confirm(tester, found, earlier);
}

std::optional<KnownIssue> Examiner::known_issue_for(const Confirmed& minimal,
                                                    bool cut_short) const {
  const auto issue = std::ranges::find_if(known, [&](const KnownIssue& each) {
    return each.trigger.op == minimal.c.op &&
           (each.excuses(tester, minimal) || (cut_short && each.resembles(minimal)));
  });
  return issue == known.end() ? std::nullopt : std::optional(*issue);
}

void Examiner::explain(const Confirmed& example, Finding& finding, bool only_as_known) const {
  // A short time for shrinking should not cost the diagnosis, which takes about twenty calls.
  constexpr double kLeastSeconds = 2;
  std::vector<const KnownIssue*> causes;
  Names names;
  for (const KnownIssue& issue : known) {
    if (!issue.stands_for(example)) continue;
    causes.push_back(&issue);
    if (only_as_known) names.push_back(issue.diagnosis);
  }
  finding.diagnosis.reset();
  if (example.flaky || (only_as_known && causes.empty())) return;
  finding.diagnosis = diagnose(tester, example, std::max(limits.seconds, kLeastSeconds), names);
  const auto cause = std::ranges::find_if(causes, [&](const KnownIssue* issue) {
    return finding.diagnosis && lower(issue->diagnosis) == lower(finding.diagnosis->name) &&
           !lacks_layout_of(*issue, tester, example);
  });
  if (cause == causes.end()) return;
  finding.known = (*cause)->lent_to(example);
  // A built-in reason is worded for the operator of its own entry.
  if ((*cause)->built_in && (*cause)->trigger.op != example.c.op)
    finding.known->reason = finding.reason();
}

Confirmed Examiner::shrunk(const Confirmed& whole, ErrorSize least_error, Finding& finding) const {
  ShrinkLimits within = limits;
  within.least_error = least_error;
  // An overflow is far off too, but is another finding.
  within.keeps_manner |= least_error.relative == kMoreThanANearMiss.relative;
  within.is_old_news = [&](const Failure& small) {
    return known_issue_for({small}, false).has_value();
  };
  const Stopwatch clock;
  Confirmed minimal = minimize(tester, whole, within);
  const bool cut_short = clock.seconds() > limits.seconds;
  finding.known = known_issue_for(minimal, cut_short);
  if (!finding.known) explain(minimal, finding);
  if (finding.known && finding.known->is_lent && minimal.verdict.symptom() == Kind::Value)
    finding.known->limit = error_limit_for(tester, minimal);
  finding.unshrunk = cut_short ? "its time for shrinking ran out" : "";
  if (!keep_case) set_example(finding, minimal);
  return minimal;
}

void Examiner::examine(const FoundFailure& found, Finding& finding) const {
  const Confirmed whole = confirmed(found);
  set_example(finding, whole);
  Confirmed minimal = keep_case && known.empty()
                          ? whole
                          : shrunk(whole, found.least_error.value_or(ErrorSize{}), finding);
  if (keep_case && known.empty()) explain(whole, finding);
  if (finding.known && finding.known->limit) {
    if (const auto error = error_to_keep(whole.verdict, minimal.verdict, *finding.known->limit)) {
      finding.known.reset();
      set_example(finding, whole);
      minimal = shrunk(whole, *error, finding);
    }
  }
  if (spares_near_misses && !finding.known && whole.verdict.kind == Kind::Value &&
      minimal.verdict.kind == Kind::Precision) {
    set_example(finding, whole);
    minimal = shrunk(whole, kMoreThanANearMiss, finding);
  }
  if (!finding.known && minimal.verdict.symptom() == Kind::Value)
    finding.limit = error_limit_for(tester, minimal);
  // A case that is shown as it is may have more wrong with it than its minimal one.
  if (keep_case && minimal.c != whole.c && !finding.known)
    finding.diagnosis = whole.flaky ? std::nullopt : diagnose(tester, whole, limits.seconds);
  finding.example.verdict.stores = tester.stores_that_explain(finding.example);
  // Learning the trigger of a crash restarts the worker many times, so a known one keeps its own.
  const bool keeps_known_trigger =
      finding.known && !finding.known->is_lent && minimal.verdict.retired;
  finding.trigger =
      keeps_known_trigger
          ? finding.known->trigger
          : learn_trigger(tester, finding.example, finding.example.flaky ? 16 : 1, limits.seconds);
  // These calls may have damaged the worker, which must not be blamed on the next case of the
  // search.
  if (!minimal.in_used_worker || whole.verdict.kind == Kind::Memory) tester.retire();
}

}  // namespace opsieve
