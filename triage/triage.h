// Turns failing cases into findings, one for each defect. Noting a failure is quick; examining it
// takes the device, and the search says when there is time for that.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "triage/examine.h"
#include "triage/groups.h"
#include "triage/run.h"

namespace opsieve {

struct TriageOptions {
  ShrinkLimits limits;
  std::vector<KnownIssue> known;
  bool keep_cases = false;   // each failure is a finding as it is, neither shrunk nor grouped
  bool for_entries = false;  // the findings will be accepted, so each size of error needs its own
  std::function<void(const Finding&)> on_found;
  bool spares_near_misses = false;  // as in FailOn
};

// A crash, a hang or a known write out of bounds. The search skips the cases that match it.
struct Hazard {
  Kind kind;
  Trigger trigger;
};

enum class Urgency : uint8_t {
  None,
  Sample,       // it matches a finding, and may yet show a second defect
  Unexplained,  // it matches none
  Fatal,        // the same for a crash or a hang, which the search must learn to avoid
};

// Any thread may call it, each with a Tester of its own.
class Triage {
 public:
  explicit Triage(TriageOptions options)
      : options_(std::move(options)), groups_(options_.keep_cases) {}

  // Runs the examples of the known issues of these operators, for at most so long. Those that pass
  // are fixed, and the others give their issues a limit and, if `as_findings`, a finding. Call it
  // before `note`.
  void try_known(Tester& tester, const std::vector<const Operator*>& ops, bool as_findings = true,
                 double seconds = INFINITY);

  // Counts the failure toward a finding that it matches, or leaves it waiting to be examined.
  void note(FoundFailure found);
  size_t waiting() const;
  bool has_known() const { return !options_.known.empty(); }
  // The highest urgency among the waiting failures.
  Urgency urgency() const;

  // Examines one waiting failure, in a part of the `seconds` that there are for all of them.
  // Returns false if none was waiting. Throws only for a device that will not start again. If
  // these are the run's last seconds, and too few to shrink in, it only looks for a diagnosis.
  bool examine_next(Tester& tester, double seconds = INFINITY, bool is_last_chance = false);
  // Examines all that wait. Those for which the time runs out are findings as they are.
  void finish(Tester& tester, const Deadline& deadline = Deadline::never());
  // The same without the device.
  void give_up(const Tester& tester, const std::string& why);

  std::vector<Hazard> hazards() const;

  std::vector<Finding> findings() const;
  // Gives the run its findings, and what became of the known issues.
  void report_to(Run& run) const;

 private:
  struct Waiting {
    FoundFailure found;
    CaseTraits classified;
    bool due = false;      // it is an every-16th match, which is shrunk anyway
    bool matched = false;  // it matches a finding, and is shrunk only as a sample

    Urgency urgency() const {
      if (matched) return Urgency::Sample;
      return found.verdict.kind <= Kind::Hang ? Urgency::Fatal : Urgency::Unexplained;
    }
  };

  void try_example(Tester& tester, KnownIssue& issue, bool as_finding);
  void verify(Tester& tester);

  // These are called with the mutex held.
  bool is_counted(Waiting& failure);
  std::optional<Waiting> take_next(bool slow_to_restart);
  void keep_unshrunk(Finding finding, const FoundFailure& found, const std::string& why);

  TriageOptions options_;
  mutable std::mutex mutex_;
  Groups groups_;
  std::list<Waiting> waiting_;
  std::map<std::string, int> examined_;  // by operator
  // New findings that only a used worker has shown, each with where it came from.
  std::vector<std::pair<Confirmed, FoundFailure>> unverified_;
  size_t verified_ = 0;
  int64_t untried_ = 0;  // examples of known issues that there was no time for
  Stopwatch clock_;
  double sampling_seconds_ = 0;
  bool sampling_ = true;
};

}  // namespace opsieve
