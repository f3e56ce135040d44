// Turns failing cases into findings, one for each defect.
#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "triage/run.h"

namespace opsieve {

struct TriageOptions {
  ShrinkLimits limits;
  std::vector<KnownIssue> known;
  bool keep_cases = false;  // each failure is a finding as it is, neither shrunk nor grouped
  std::function<void(const Finding&)> on_found;
};

// A crash or a hang, which a search steers clear of.
struct Hazard {
  Kind kind;
  Trigger trigger;
};

// Any thread may call it, each with a Tester of its own.
class Triage {
 public:
  explicit Triage(TriageOptions options) : options_(std::move(options)) {}

  // Runs the examples of the known issues of these operators, and marks those that pass as fixed.
  // Returns the failures of the others. Call it before `add`.
  std::vector<Failure> try_known(Tester& tester, const std::vector<const Operator*>& ops);

  // Counts the failure toward a finding that it matches, or shrinks it. `earlier` are the calls
  // that the worker ran before it.
  void add(Tester& tester, const Failure& failure, std::span<const Case> earlier,
           const std::string& source = {});

  std::vector<Hazard> hazards() const;

  // With their ids: new ones first, worst kind first.
  std::vector<Finding> findings() const;
  // Gives the run its findings, and the known issues that are fixed.
  void report_to(Run& run) const;

 private:
  // A finding, and what its cases looked like before shrinking.
  struct Group {
    Finding finding;
    std::array<int, TraitSet().size()> samples_by_trait{};
    std::set<std::pair<std::string, unsigned>> manners_sampled;  // each with its wrong outputs
    int64_t matches = 0;
  };
  enum class Match : uint8_t { None, Counted, Sample };

  Match recognize(const Verdict& verdict, const Look& look);
  Finding examine(Tester& tester, const Failure& failure, std::span<const Case> earlier) const;
  void merge(Finding finding, const Verdict& raw, const Look& look);

  TriageOptions options_;
  mutable std::mutex mutex_;
  std::vector<Group> groups_;
  Stopwatch clock_;
  double sampling_seconds_ = 0;
};

}  // namespace opsieve
