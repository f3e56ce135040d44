#include "search/search.h"

#include <future>
#include <mutex>

namespace opsieve {

// What the jobs of one run have in common.
struct Search::Shared {
  Source& source;
  Stopwatch clock;
  std::mutex mutex;
  OpCounts total;
  double seconds = 0;
  std::atomic<bool> failed = false;
};

Search::Search(const Setup& setup, Options options) : options_(std::move(options)) {
  for (int job = 0; job < options_.jobs; ++job) testers_.push_back(std::make_unique<Tester>(setup));
}

void Search::work(size_t number, Job& job, Shared& shared) const {
  const auto should_stop = [&] {
    return shared.failed || interrupted() || (options_.is_enough && options_.is_enough()) ||
           (options_.seconds && shared.clock.seconds() >= *options_.seconds);
  };
  try {
    while (!should_stop()) {
      const Stopwatch searching;
      Batch batch = shared.source.next(number);
      if (batch.cases.empty()) break;
      const OpCounts counts = job.test(std::move(batch));
      shared.source.learn(number, job);
      std::unique_lock lock(shared.mutex);
      shared.seconds += searching.seconds();
      shared.total += counts;
      if (options_.on_progress) options_.on_progress(shared.total, shared.source);
      lock.unlock();
      job.triage();
    }
  } catch (...) {
    shared.failed = true;
    throw;
  }
}

void Search::run(Source& source, Triage& triage, Run& run) {
  Shared shared{source};
  std::vector<Job> jobs;
  jobs.reserve(testers_.size());
  for (const auto& tester : testers_) jobs.emplace_back(*tester, triage, options_.device_options);
  std::exception_ptr error;
  try {
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < jobs.size(); ++i) {
      others.push_back(std::async(std::launch::async, [&, i] { work(i, jobs[i], shared); }));
    }
    work(0, jobs[0], shared);
    for (std::future<void>& other : others) other.get();
  } catch (...) {
    error = std::current_exception();
  }
  for (const Job& job : jobs) run.statistics += job.statistics;
  run.seconds += shared.seconds / static_cast<double>(jobs.size());
  run.interrupted = interrupted();
  if (error) std::rethrow_exception(error);
}

}  // namespace opsieve
