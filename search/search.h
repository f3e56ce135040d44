// Feeds the batches of a source to jobs that run side by side.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "search/job.h"

namespace opsieve {

// Where cases come from. Any thread may call it.
class Source {
 public:
  virtual ~Source() = default;

  // An empty batch ends the job, which is counted from 0.
  virtual Batch next(size_t job) = 0;
  // After each batch has been judged.
  virtual void learn(size_t /*job*/, const Job& /*ran*/) {}
  // For the progress line.
  virtual std::string status() const { return {}; }
};

class Search {
 public:
  struct Options {
    int jobs = 1;
    std::optional<double> seconds;  // on the clock, shrinking included
    Args device_options;            // for every case that does not set them itself
    const std::atomic<bool>* stop = nullptr;
    std::function<bool()> is_enough;
    std::function<void(const OpCounts& total, const Source& source)> on_progress;
  };

  // Starts a device for each job. Use it on the thread that made it.
  Search(const Setup& setup, Options options);

  size_t jobs() const { return testers_.size(); }
  Tester& tester(size_t job = 0) const { return *testers_[job]; }

  // Adds to the run's statistics and seconds.
  void run(Source& source, Triage& triage, Run& run);

 private:
  struct Shared;

  void work(size_t number, Job& job, Shared& shared) const;
  bool interrupted() const { return options_.stop != nullptr && *options_.stop; }

  Options options_;
  std::vector<std::unique_ptr<Tester>> testers_;
};

}  // namespace opsieve
