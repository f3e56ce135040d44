// The one run loop: take a batch of cases, run and judge it, count it, and triage what failed.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "properties/draw.h"
#include "triage/run.h"
#include "triage/triage.h"

namespace opsieve {

struct Batch {
  std::vector<Case> cases;
  Names sources;  // the file of each, if they come from files
};

// Where cases come from. Any thread may call it.
class Source {
 public:
  virtual ~Source() = default;

  // An empty batch ends a job.
  virtual Batch next() = 0;
  // Whether a case that matches a known crash may be skipped.
  virtual bool may_skip() const { return false; }
  virtual void note(const std::string& /*op*/, const OpCounts& /*so_far*/) {}
};

class Search {
 public:
  struct Options {
    int jobs = 1;
    std::optional<double> seconds;  // on the clock, shrinking included
    Args device_options;            // for every case that does not set them itself
    const std::atomic<bool>* stop = nullptr;
    std::function<void(const OpCounts& total)> on_progress;
  };

  // Starts a device for each job. Use it on the thread that made it.
  Search(const Setup& setup, Options options);

  Tester& tester() { return *testers_.front(); }

  // Adds to the run's statistics and seconds.
  void run(Source& source, Triage& triage, Run& run);

 private:
  class Job;

  Options options_;
  std::vector<std::unique_ptr<Tester>> testers_;
};

}  // namespace opsieve
