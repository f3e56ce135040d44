// Feeds the batches of a source to jobs that run side by side.
#pragma once

#include <functional>
#include <vector>

#include "search/job.h"

namespace opsieve {

// A job draws up to two batches while the device runs another. So it takes turns on three lanes,
// and a source keeps what it knows of a batch by its lane.
inline constexpr size_t kLanesOfJob = 3;

// Where cases come from. Any thread may call it.
class Source {
 public:
  virtual ~Source() = default;

  // An empty batch ends the job. Lanes are counted from 0.
  virtual Batch next(size_t lane) = 0;
  // The same, for another thread to call.
  virtual std::function<Batch()> order(size_t lane) {
    return [this, lane] { return next(lane); };
  }
  // How many may be drawn at once. With two, `order` must settle what each holds, so that the run
  // does not depend on which thread is first.
  virtual size_t batches_ahead() const { return 1; }
  // After each batch has been judged. The last that were drawn may never be.
  virtual void learn(size_t /*lane*/, const Job& /*ran*/) {}
  // True until every operator has had its first few cases. Nothing is shrunk before that.
  virtual bool in_first_round() const { return false; }
  // For the progress line.
  virtual std::string status() const { return {}; }
};

class Search {
 public:
  struct Options {
    int jobs = 1;
    Args device_options;              // for every case that does not set them itself
    std::function<bool()> is_enough;  // if it is given, each failure is examined at once
    std::function<void(const OpCounts& total, const Source& source)> on_progress;
  };

  // Starts a device for each job. Use it on the thread that made it.
  Search(const Setup& setup, Deadline& deadline, Options options);

  size_t jobs() const { return testers_.size(); }
  Tester& tester(size_t job = 0) const { return *testers_[job]; }

  // Adds to the run's statistics and seconds. No failure is left waiting afterwards.
  void run(Source& source, Triage& triage, Run& run);

 private:
  struct Shared;

  bool is_time_to_shrink(const Shared& shared, bool in_first_round, double seconds_shrinking) const;
  void work(size_t number, Job& job, Shared& shared) const;

  const Deadline& deadline_;
  Options options_;
  std::vector<std::unique_ptr<Tester>> testers_;
};

}  // namespace opsieve
