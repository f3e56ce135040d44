// The one step of every search: run and judge a batch of cases, count it, and note what failed.
#pragma once

#include <span>
#include <vector>

#include "search/fatal_invalid_calls.h"
#include "triage/run.h"
#include "triage/triage.h"

namespace opsieve {

struct Batch {
  std::vector<Case> cases;
  Names sources;  // the file of each, if they come from files: those are run exactly as they are
  bool wants_signals = false;  // in Verdict::signals and Verdict::coverage
};

// A batch, with all that can be worked out before it runs.
struct PreparedBatch : Batch {
  std::vector<CaseTraits> classified;
  std::vector<Prepared> prepared;
  double seconds = 0;  // that making it took
};

class Job {
 public:
  // `device_options` go to every generated case, and to a file that does not set them itself.
  Job(Tester& tester, Triage& triage, Args device_options = {})
      : tester_(tester), triage_(triage), device_options_(std::move(device_options)) {}

  // Another thread may call it while `test` runs.
  PreparedBatch prepare(Batch batch) const;
  // Returns the counts of this batch, and notes its failures for triage. A generated case is
  // skipped if it matches a known crash or comes after a hang, and any case if the time runs out.
  OpCounts test(PreparedBatch batch);
  OpCounts test(Batch batch) { return test(prepare(std::move(batch))); }
  // Those that the last `test` ran.
  std::span<const Case> cases() const { return cases_; }
  std::span<const Verdict> verdicts() const { return verdicts_; }
  std::span<const TraitSet> traits() const { return traits_; }
  bool skipped_first() const { return skipped_first_; }
  // What that batch cost, from drawing it to judging it.
  double seconds() const { return seconds_; }

  Statistics statistics;

 private:
  bool is_hazard(const CaseTraits& classified, const std::vector<Hazard>& hazards);
  void run(std::span<Prepared> prepared, bool every_case);
  void skip_hazards(PreparedBatch& batch, CountsByOp& counts);
  void remember_last_batch();
  void note_failures(const Names& sources);

  Tester& tester_;
  Triage& triage_;
  Args device_options_;
  std::vector<Case> cases_;
  std::vector<Verdict> verdicts_;
  std::vector<TraitSet> traits_;
  double seconds_ = 0;
  FatalInvalidCalls fatal_calls_;
  std::vector<std::shared_ptr<const Case>> earlier_;  // the calls that a failure may need
  int64_t hazards_seen_ = 0;
  bool skipped_first_ = false;
  bool may_be_damaged_ = false;  // the worker's memory, by a case of this batch
};

}  // namespace opsieve
