#include "search/search.h"

#include <algorithm>
#include <future>
#include <mutex>

namespace opsieve {

class Search::Job {
 public:
  struct Shared {
    const Options& options;
    Source& source;
    Triage& triage;
    Stopwatch clock;
    std::mutex mutex;
    std::map<std::string, OpCounts> counts;
    std::atomic<bool> failed = false;
  };

  Job(Shared& shared, Tester& tester) : shared_(shared), tester_(tester) {}

  void run() {
    try {
      while (!should_stop()) {
        const Stopwatch searching;
        Batch batch = shared_.source.next();
        if (batch.cases.empty()) break;
        const size_t first = test(batch);
        seconds += searching.seconds();
        triage(batch, first);
      }
    } catch (...) {
      shared_.failed = true;
      throw;
    }
  }

  Histograms histograms;
  double seconds = 0;

 private:
  bool should_stop() const {
    const Options& options = shared_.options;
    return shared_.failed || (options.stop != nullptr && *options.stop) ||
           (options.seconds && shared_.clock.seconds() >= *options.seconds);
  }

  // One in so many of the cases that match a crash still runs: its trigger may be too broad.
  bool is_hazard(const Look& look, const std::vector<std::pair<Kind, Trigger>>& hazards) {
    constexpr int64_t kRunEvery = 16;
    const auto match = std::ranges::find_if(
        hazards, [&](const auto& hazard) { return hazard.second.matches(look); });
    return match != hazards.end() &&
           (match->first == Kind::Hang || ++hazards_met_ % kRunEvery != 0);
  }

  // Moves the batch's cases to the end of `recent_` and runs them. Returns where they start.
  size_t test(Batch& batch) {
    constexpr size_t kRemembered = 512;
    if (recent_.size() > 2 * kRemembered)
      recent_.erase(recent_.begin(), recent_.end() - kRemembered);
    const size_t first = recent_.size();
    std::map<std::string, OpCounts> counts;
    std::vector<TraitSet> traits;
    const auto hazards = shared_.source.may_skip() ? shared_.triage.hazards()
                                                   : std::vector<std::pair<Kind, Trigger>>{};
    for (Case& c : batch.cases) {
      for (const auto& [option, value] : shared_.options.device_options) {
        if (batch.sources.empty() || c.options.find(option) == nullptr)
          c.options.set(option, value);
      }
      const Look look(c);
      if (is_hazard(look, hazards)) {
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
      histograms.record(find_operator(op), traits[i], verdicts_[i]);
    }
    publish(counts);
    return first;
  }

  void publish(const std::map<std::string, OpCounts>& counts) {
    const std::scoped_lock lock(shared_.mutex);
    for (const auto& [op, n] : counts) shared_.source.note(op, shared_.counts[op] += n);
    if (!shared_.options.on_progress) return;
    OpCounts total;
    for (const auto& [op, n] : shared_.counts) {
      total.judged += n.judged;
      total.failed += n.failed;
    }
    shared_.options.on_progress(total);
  }

  // The smallest first: they shrink fastest, and their triggers then explain the larger ones.
  void triage(const Batch& batch, size_t first) {
    std::vector<size_t> failed;
    for (size_t i = 0; i < verdicts_.size(); ++i) {
      if (verdicts_[i].failed()) failed.push_back(i);
    }
    std::ranges::stable_sort(failed, {},
                             [&](size_t i) { return numel(frame_of(recent_[first + i])); });
    for (const size_t i : failed) {
      shared_.triage.add(tester_, {recent_[first + i], std::move(verdicts_[i])},
                         std::span(recent_).first(first + i),
                         batch.sources.empty() ? "" : batch.sources[i]);
    }
  }

  Shared& shared_;
  Tester& tester_;
  std::vector<Case> recent_;  // in case a failure needs the calls before it
  std::vector<Verdict> verdicts_;
  int64_t hazards_met_ = 0;
};

Search::Search(const Setup& setup, Options options) : options_(std::move(options)) {
  for (int job = 0; job < options_.jobs; ++job) testers_.push_back(std::make_unique<Tester>(setup));
}

void Search::run(Source& source, Triage& triage, Run& run) {
  Job::Shared shared{options_, source, triage};
  std::vector<Job> jobs;
  jobs.reserve(testers_.size());
  for (const auto& tester : testers_) jobs.emplace_back(shared, *tester);
  {
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < jobs.size(); ++i)
      others.push_back(std::async(std::launch::async, &Job::run, &jobs[i]));
    jobs[0].run();
    for (std::future<void>& other : others) other.get();
  }
  for (const Job& job : jobs) {
    run.statistics.histograms += job.histograms;
    run.seconds += job.seconds / static_cast<double>(jobs.size());
  }
  for (const auto& [op, counts] : shared.counts) run.statistics.by_op[op] += counts;
  run.interrupted = options_.stop != nullptr && *options_.stop;
}

}  // namespace opsieve
