// The one step of every search: run and judge a batch of cases, count it, and triage what failed.
#pragma once

#include <span>
#include <vector>

#include "search/costly_refusals.h"
#include "triage/run.h"
#include "triage/triage.h"

namespace opsieve {

struct Batch {
  std::vector<Case> cases;
  Names sources;  // the file of each, if they come from files: those are run exactly as they are
};

class Job {
 public:
  // `device_options` go to every generated case, and to a file that does not set them itself.
  Job(Tester& tester, Triage& triage, Args device_options = {})
      : tester_(tester), triage_(triage), device_options_(std::move(device_options)) {}

  // Returns the counts of this batch. A generated case that matches a known crash is skipped.
  OpCounts test(Batch batch);
  // Those that the last `test` ran.
  std::span<const Case> cases() const { return std::span(recent_).last(verdicts_.size()); }
  std::span<const Verdict> verdicts() const { return verdicts_; }
  bool skipped_first() const { return skipped_first_; }
  // Hands the failures among them to triage.
  void triage();

  Statistics statistics;

 private:
  bool is_hazard(const Look& look, const std::vector<Hazard>& hazards);

  Tester& tester_;
  Triage& triage_;
  Args device_options_;
  std::vector<Case> recent_;  // the last batch, after the calls that a failure in it may need
  std::vector<Verdict> verdicts_;
  Names sources_;
  CostlyRefusals costly_;
  int64_t hazards_met_ = 0;
  bool skipped_first_ = false;
};

}  // namespace opsieve
