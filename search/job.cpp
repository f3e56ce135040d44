#include "search/job.h"

#include <algorithm>

#include "oracles/frame.h"

namespace opsieve {

// One in so many of the cases that match a crash still runs: its trigger may be too broad.
bool Job::is_hazard(const Look& look, const std::vector<Hazard>& hazards) {
  constexpr int64_t kRunEvery = 16;
  const auto match = std::ranges::find_if(
      hazards, [&](const Hazard& hazard) { return hazard.trigger.matches(look); });
  return match != hazards.end() && (match->kind == Kind::Hang || ++hazards_met_ % kRunEvery != 0);
}

OpCounts Job::test(Batch batch) {
  constexpr size_t kRemembered = 512;
  if (recent_.size() > 2 * kRemembered) recent_.erase(recent_.begin(), recent_.end() - kRemembered);
  const size_t first = recent_.size();
  sources_ = std::move(batch.sources);
  const bool generated = sources_.empty();
  const std::vector<Hazard> hazards = generated ? triage_.hazards() : std::vector<Hazard>{};
  CountsByOp counts;
  std::vector<TraitSet> traits;
  for (Case& c : batch.cases) {
    for (const auto& [option, value] : device_options_) {
      if (generated || c.options.find(option) == nullptr) c.options.set(option, value);
    }
    const Look look(c);
    const bool skipped = is_hazard(look, hazards) || (generated && costly_.skips(c));
    if (&c == batch.cases.data()) skipped_first_ = skipped;
    if (skipped) {
      ++counts[c.op].skipped;
      continue;
    }
    traits.push_back(look.traits);
    recent_.push_back(std::move(c));
  }
  verdicts_ = tester_.test(std::span(recent_).subspan(first));
  for (size_t i = 0; i < verdicts_.size(); ++i) {
    const std::string& op = recent_[first + i].op;
    counts[op].add(verdicts_[i]);
    costly_.learn(recent_[first + i], verdicts_[i]);
    statistics.histograms.record(find_operator(op), traits[i], verdicts_[i]);
  }
  OpCounts total;
  for (const auto& [op, n] : counts) {
    statistics.by_op[op] += n;
    total += n;
  }
  return total;
}

// The smallest first: they shrink fastest, and their triggers then explain the larger ones.
void Job::triage() {
  const size_t first = recent_.size() - verdicts_.size();
  std::vector<size_t> failed;
  for (size_t i = 0; i < verdicts_.size(); ++i) {
    if (verdicts_[i].failed()) failed.push_back(i);
  }
  std::ranges::stable_sort(failed, {},
                           [&](size_t i) { return numel(frame_of(recent_[first + i])); });
  for (const size_t i : failed) {
    triage_.add(tester_, {recent_[first + i], verdicts_[i]}, std::span(recent_).first(first + i),
                sources_.empty() ? "" : sources_[i]);
  }
}

}  // namespace opsieve
