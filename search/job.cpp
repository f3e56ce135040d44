#include "search/job.h"

#include <algorithm>
#include <utility>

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

void Job::run(bool every_case) {
  verdicts_ = tester_.test_some(cases_);
  for (size_t done = 0; every_case && done < verdicts_.size();) {
    done = verdicts_.size();
    std::ranges::move(tester_.test_some(std::span(cases_).subspan(done)),
                      std::back_inserter(verdicts_));
  }
}

void Job::remember_last_batch() {
  constexpr size_t kRemembered = 512;
  for (Case& c : cases_) earlier_.push_back(std::make_shared<const Case>(std::move(c)));
  cases_.clear();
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

OpCounts Job::test(Batch batch) {
  remember_last_batch();
  const bool generated = batch.sources.empty();
  const std::vector<Hazard> hazards = generated ? triage_.hazards() : std::vector<Hazard>{};
  CountsByOp counts;
  std::vector<TraitSet> traits;
  for (Case& c : batch.cases) {
    for (const auto& [option, value] : device_options_) {
      if (generated || c.options.find(option) == nullptr) c.options.set(option, value);
    }
    const CaseTraits classified(c);
    const bool skipped = is_hazard(classified, hazards) || (generated && fatal_calls_.skips(c));
    if (&c == batch.cases.data()) skipped_first_ = skipped;
    if (skipped) {
      ++counts[c.op].skipped;
      continue;
    }
    traits.push_back(classified.traits);
    cases_.push_back(std::move(c));
  }
  tester_.wants_signals = batch.wants_signals;
  run(!generated);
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
    statistics.histograms.record(find_operator(op), traits[i], verdicts_[i],
                                 cases_[i].is_gradient());
  }
  OpCounts total;
  for (const auto& [op, n] : counts) {
    statistics.by_op[op] += n;
    total += n;
  }
  return total;
}

}  // namespace opsieve
