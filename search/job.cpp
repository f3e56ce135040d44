#include "search/job.h"

#include <algorithm>
#include <utility>

#include "ops/geometry/lengths.h"

namespace opsieve {

// One in so many of the cases that match a crash still runs: its trigger may be too broad.
bool Job::is_hazard(const CaseTraits& classified, const std::vector<Hazard>& hazards) {
  constexpr int64_t kRunEvery = 16;
  const auto match = std::ranges::find_if(
      hazards, [&](const Hazard& hazard) { return hazard.trigger.matches(classified); });
  if (match == hazards.end()) return false;
  if (match->kind == Kind::Hang || ++hazards_seen_ % kRunEvery != 0) return true;
  may_be_damaged_ |= match->kind == Kind::Memory;
  return false;
}

void Job::run(std::span<Prepared> prepared, bool every_case) {
  verdicts_ = tester_.test_some(cases_, prepared);
  for (size_t done = 0; every_case && done < verdicts_.size();) {
    done = verdicts_.size();
    std::ranges::move(tester_.test_some(std::span(cases_).subspan(done)),
                      std::back_inserter(verdicts_));
  }
}

void Job::remember_last_batch() {
  constexpr size_t kRemembered = 512;
  const auto last = std::make_shared<const std::vector<Case>>(std::exchange(cases_, {}));
  for (const Case& c : *last) earlier_.emplace_back(last, &c);
  if (earlier_.size() > 2 * kRemembered)
    earlier_.erase(earlier_.begin(), earlier_.end() - kRemembered);
}

void Job::note_failures(const Names& sources) {
  std::vector<std::shared_ptr<const Case>> earlier;
  for (size_t i = 0; i < cases_.size(); ++i) {
    if (!verdicts_[i].failed()) continue;
    if (earlier.empty()) earlier = earlier_;
    for (size_t j = earlier.size() - earlier_.size(); j < i; ++j)
      earlier.push_back(std::make_shared<const Case>(cases_[j]));
    triage_.note({{cases_[i], verdicts_[i]}, earlier, sources.empty() ? "" : sources[i]});
  }
}

PreparedBatch Job::prepare(Batch batch) const {
  PreparedBatch ready{std::move(batch)};
  ready.classified.reserve(ready.cases.size());
  ready.prepared.reserve(ready.cases.size());
  const bool generated = ready.sources.empty();
  size_t bytes = 0;
  for (Case& c : ready.cases) {
    for (const auto& [option, value] : device_options_) {
      if (generated || c.options.find(option) == nullptr) c.options.set(option, value);
    }
    Prepared& prepared = ready.prepared.emplace_back(c);
    const CaseTraits& classified = c.is_gradient()
                                       ? ready.classified.emplace_back(c)
                                       : ready.classified.emplace_back(c, prepared.plan);
    if (generated && classified.elements <= kModelLargest && bytes < kBatchBytes)
      tester_.stage_ahead(c, prepared);
    if (prepared.staged) bytes += prepared.staged->memory().size();
  }
  return ready;
}

// Moves the others to `cases_`, and to the front of `batch.prepared`.
void Job::skip_hazards(PreparedBatch& batch, CountsByOp& counts) {
  const bool generated = batch.sources.empty();
  const std::vector<Hazard> hazards = generated ? triage_.hazards() : std::vector<Hazard>{};
  cases_ = std::move(batch.cases);
  traits_.clear();
  for (size_t i = 0; i < cases_.size(); ++i) {
    const bool skipped =
        is_hazard(batch.classified[i], hazards) || (generated && fatal_calls_.skips(cases_[i]));
    if (i == 0) skipped_first_ = skipped;
    if (skipped) {
      ++counts[cases_[i].op].skipped;
      continue;
    }
    if (const size_t kept = traits_.size(); kept < i) {
      cases_[kept] = std::move(cases_[i]);
      batch.prepared[kept] = std::move(batch.prepared[i]);
    }
    traits_.push_back(batch.classified[i].traits);
  }
  cases_.resize(traits_.size());
  batch.prepared.erase(batch.prepared.begin() + std::ssize(traits_), batch.prepared.end());
}

OpCounts Job::test(PreparedBatch batch) {
  const Stopwatch clock;
  remember_last_batch();
  CountsByOp counts;
  skip_hazards(batch, counts);
  tester_.wants_signals = batch.wants_signals;
  run(batch.prepared, !batch.sources.empty());
  tester_.wants_signals = false;
  // Otherwise a later, correct call might crash on the damaged memory.
  if (std::exchange(may_be_damaged_, false) && !tester_.device().slow_to_restart())
    tester_.retire();
  skipped_first_ |= verdicts_.empty();
  for (; cases_.size() > verdicts_.size(); cases_.pop_back()) ++counts[cases_.back().op].skipped;
  note_failures(batch.sources);
  for (size_t i = 0; i < verdicts_.size(); ++i) {
    const std::string& op = cases_[i].op;
    counts[op].add(cases_[i], verdicts_[i]);
    fatal_calls_.learn(cases_[i], verdicts_[i]);
    statistics.histograms.record(find_operator(op), traits_[i], verdicts_[i],
                                 cases_[i].is_gradient());
  }
  OpCounts total;
  for (const auto& [op, n] : counts) {
    statistics.by_op[op] += n;
    total += n;
  }
  seconds_ = batch.seconds + clock.seconds();
  return total;
}

}  // namespace opsieve
