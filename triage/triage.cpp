#include "triage/triage.h"

#include <algorithm>
#include <utility>

#include "properties/programs/shrink_program.h"

namespace opsieve {
namespace {

const char* const kNoTime = "the time ran out";
constexpr double kSecondsToDiagnose = 0.1;
constexpr int64_t kMostToDiagnoseFirst = 1 << 13;  // elements

}  // namespace

void Triage::try_example(Tester& tester, KnownIssue& issue, bool as_finding) {
  const Confirmed example = issue.try_example(tester);
  if (!example.verdict.failed() || !as_finding) return;
  if (!issue.example_matches) return note({example});
  Finding finding = as_found(tester, example);
  finding.trigger = issue.trigger;
  finding.known = issue;
  const std::scoped_lock lock(mutex_);
  if (groups_.add(finding, example) && options_.on_found) options_.on_found(finding);
}

void Triage::try_known(Tester& tester, const std::vector<const Operator*>& ops, bool as_findings,
                       double seconds) {
  const Stopwatch clock;
  std::vector<KnownIssue*> issues;
  for (KnownIssue& issue : options_.known) {
    if (issue.example && std::ranges::count(ops, &find_operator(issue.trigger.op)) > 0)
      issues.push_back(&issue);
  }
  // First those that get their limit from it.
  std::ranges::stable_partition(issues, [](const KnownIssue* issue) { return !issue->limit; });
  auto next = issues.begin();
  try {
    for (; next != issues.end() && clock.seconds() < seconds; ++next)
      try_example(tester, **next, as_findings);
  } catch (const OutOfTime&) {
    sampling_ = false;
  }
  untried_ = issues.end() - next;
}

// A broad trigger must not hide a second defect. So a match is shrunk anyway when it has a new
// failure mode or a trait that is rare in its group, and now and then while time allows.
bool Triage::is_counted(Waiting& failure) {
  constexpr int64_t kSampleEvery = 16;
  const FoundFailure& found = failure.found;
  const Verdict& verdict = found.verdict;
  Group* group = groups_.find(found, failure.classified);
  if (group == nullptr || found.needs_fresh_worker || found.least_error) return false;
  const std::optional<ErrorLimit>& limit = group->finding.limit;
  if (options_.for_entries && limit && verdict.tally.error.relative > limit->worst) return false;
  // A defect that is a near miss on three elements may be far off on more. One such case is shrunk
  // with its error kept, so that the finding does not pass for one of precision.
  const Finding& finding = group->finding;
  if (finding.is_new() && finding.kind == Kind::Precision && verdict.kind == Kind::Value &&
      sampling_ && !std::exchange(group->has_worse_sample, true)) {
    failure.found.least_error = kMoreThanANearMiss;
    return false;
  }
  if (!std::exchange(failure.matched, true))
    failure.due = ++group->matches % kSampleEvery == 0 && verdict.kind != Kind::Hang;
  const bool wanted = failure.due || (group->is_novel(failure.classified) && !verdict.retired);
  if (wanted && sampling_ && sampling_seconds_ < 2 + clock_.seconds() / 5) return false;
  ++group->finding.cases;
  return true;
}

void Triage::note(FoundFailure found) {
  const CaseTraits classified(found.c);
  Waiting failure{std::move(found), classified};
  const std::scoped_lock lock(mutex_);
  if (!is_counted(failure)) waiting_.push_back(std::move(failure));
}

size_t Triage::waiting() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.size();
}

Urgency Triage::urgency() const {
  const std::scoped_lock lock(mutex_);
  Urgency most = Urgency::None;
  for (const Waiting& w : waiting_) most = std::max(most, w.urgency());
  return most;
}

// Hangs are slow to examine, and so are crashes if a worker is slow to restart. They come after the
// rest, but before samples. Operators take turns. Small cases shrink fastest, and their triggers
// then explain the larger ones.
std::optional<Triage::Waiting> Triage::take_next(bool slow_to_restart) {
  while (!waiting_.empty()) {
    const auto first = std::ranges::min_element(waiting_, {}, [&](const Waiting& w) {
      const bool is_slow =
          w.urgency() == Urgency::Fatal && (slow_to_restart || w.found.verdict.kind == Kind::Hang);
      return std::tuple(w.matched, is_slow, examined_[w.found.c.op],
                        w.found.verdict.symptom() != Kind::Value && w.found.c.is_program(),
                        w.found.c.steps.size(), w.classified.elements);
    });
    const bool was_matched = first->matched;
    if (is_counted(*first)) {
      waiting_.erase(first);
    } else if (first->matched == was_matched) {
      Waiting taken = std::move(*first);
      waiting_.erase(first);
      ++examined_[taken.found.c.op];
      return taken;
    }
  }
  return std::nullopt;
}

void Triage::keep_unshrunk(Finding finding, const FoundFailure& found, const std::string& why) {
  if (Group* group = groups_.find(found, CaseTraits(found.c))) {
    ++group->finding.cases;
    return;
  }
  const auto issue = std::ranges::find_if(
      options_.known, [&](const KnownIssue& each) { return each.resembles(finding.example); });
  if (!finding.known && issue != options_.known.end()) finding.known = *issue;
  finding.unshrunk = why;
  finding.only_generated = found.source.empty();
  if (options_.keep_cases) finding.source = found.source;
  if (groups_.add_unshrunk(finding) && options_.on_found) options_.on_found(finding);
}

bool Triage::examine_next(Tester& tester, double seconds, bool is_last_chance) {
  std::unique_lock lock(mutex_);
  std::optional<Waiting> next = take_next(tester.device().slow_to_restart());
  if (!next) return false;
  FoundFailure& found = next->found;
  std::set<std::string> ops{found.c.op};
  double unexplained = 1;
  for (const Waiting& other : waiting_) {
    if (!other.matched) ops.insert(other.found.c.op);
    unexplained += !other.matched;
  }
  lock.unlock();

  Examiner examiner{tester,          options_.known,
                    options_.limits, options_.keep_cases,
                    next->matched,   options_.spares_near_misses};
  // Halved, since shrinking and learning the trigger each get this long. Most need far less, so the
  // time is divided among at most four operators.
  const double seconds_each = seconds / 2 / std::min<double>(static_cast<double>(ops.size()), 4);
  if (found.c.is_program()) examiner.limits.seconds *= kLongerForPrograms;
  examiner.limits.seconds = std::min(examiner.limits.seconds, std::max(seconds_each, 0.5));
  const Stopwatch spent;
  Finding finding = as_found(tester, found);
  try {
    if (found.c.is_program() && !found.is_reduced && !options_.keep_cases) {
      note({reduce_program(tester, found, examiner.limits), {}, found.source, false, true});
      if (lock.lock(); next->matched) sampling_seconds_ += spent.seconds();
      return true;
    }
    // Against the clock, a known cause that gives the whole wrong result saves shrinking it.
    const bool is_hurried =
        is_last_chance && !next->matched && seconds < kSecondsToDiagnose * unexplained;
    const bool may_be_known = seconds < INFINITY && !options_.keep_cases &&
                              found.verdict.tally.first &&
                              next->classified.elements <= kMostToDiagnoseFirst;
    if (is_hurried || may_be_known) examiner.explain(finding.example, finding, !is_hurried);
    if (is_hurried || finding.known) {
      if (lock.lock(); next->matched) sampling_seconds_ += spent.seconds();
      keep_unshrunk(finding, found, finding.known ? "its cause is known" : kNoTime);
      return true;
    }
    examiner.examine(found, finding);
  } catch (const std::exception& error) {
    const bool late = dynamic_cast<const OutOfTime*>(&error) != nullptr;
    lock.lock();
    keep_unshrunk(finding, found,
                  late ? kNoTime : "shrinking ended in an error: " + printable(error.what()));
    if (dynamic_cast<const DeviceError*>(&error) != nullptr) throw;
    return true;
  }
  if (options_.keep_cases) finding.source = found.source;
  finding.only_generated = found.source.empty();

  lock.lock();
  if (next->matched) sampling_seconds_ += spent.seconds();
  if (groups_.add(finding, found)) {
    if (options_.on_found) options_.on_found(finding);
    if (finding.example.in_used_worker && finding.is_new())
      unverified_.emplace_back(finding.example, found);
  }
  if (options_.for_entries && finding.limit && !found.least_error) {
    found.least_error = error_to_keep(found.verdict, finding.example.verdict, *finding.limit);
    if (found.least_error) waiting_.push_back({found, next->classified});
  }
  // Each time that their number has doubled: in a broken worker, every later failure would become a
  // finding.
  const bool due = unverified_.size() > std::max<size_t>(verified_, 8);
  lock.unlock();
  if (due) verify(tester);
  return true;
}

// Runs the unverified findings in one fresh worker. One that passes there is examined again, with a
// fresh worker for each confirmation.
void Triage::verify(Tester& tester) {
  std::unique_lock lock(mutex_);
  auto findings = std::exchange(unverified_, {});
  verified_ += findings.size();
  lock.unlock();
  if (!findings.empty()) tester.retire();
  for (auto& [example, found] : findings) {
    const std::vector<Verdict> again = tester.test_some({&example.c, 1});
    if (again.empty() || same_failure(example.verdict, again[0])) continue;
    const std::scoped_lock held(mutex_);
    groups_.remove(example.c);
    found.needs_fresh_worker = true;
    waiting_.push_back({found, CaseTraits(found.c)});
  }
}

void Triage::finish(Tester& tester, const Deadline& deadline) {
  do {
    while (deadline.left_for_calls() > 0) {
      if (const std::scoped_lock lock(mutex_); deadline.left() < 0) sampling_ = false;
      if (!examine_next(tester, deadline.left_for_calls(), true)) break;
    }
    verify(tester);
  } while (waiting() > 0 && deadline.left_for_calls() > 0);
  if (deadline.left_for_calls() <= 0) give_up(tester, kNoTime);
  tester.drop_guard_pages();
}

void Triage::give_up(const Tester& tester, const std::string& why) {
  const std::scoped_lock lock(mutex_);
  const auto size = [](const Waiting& w) {
    return std::pair(w.found.c.steps.size(), w.classified.elements);
  };
  waiting_.sort([&](auto& a, auto& b) { return size(a) < size(b); });
  for (const Waiting& w : std::exchange(waiting_, {}))
    keep_unshrunk(as_found(tester, w.found), w.found, why);
}

std::vector<Hazard> Triage::hazards() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Hazard> hazards;
  for (const Group& group : groups_.all()) {
    const Finding& finding = group.finding;
    const bool damages =
        finding.kind == Kind::Memory && (finding.known || finding.example.verdict.retired);
    if ((finding.kind <= Kind::Hang || damages) && finding.example.c.before.empty() &&
        !finding.example.flaky)
      hazards.push_back({finding.kind, finding.trigger});
  }
  // Until the trigger of a hang is known, every case of its operator is skipped.
  for (const Waiting& w : waiting_) {
    if (w.found.verdict.kind == Kind::Hang) hazards.push_back({Kind::Hang, {w.found.c.op}});
  }
  return hazards;
}

std::vector<Finding> Triage::findings() const {
  const std::scoped_lock lock(mutex_);
  return groups_.findings();
}

void Triage::report_to(Run& run) const {
  run.findings = findings();
  run.had_known = !options_.known.empty();
  run.examples_not_run = untried_;
  std::ranges::copy_if(options_.known, std::back_inserter(run.fixed), &KnownIssue::fixed);
}

}  // namespace opsieve
