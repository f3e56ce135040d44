// From one failing case to a finding: confirmed, shrunk, with its trigger, and known or not.
#pragma once

#include <limits>
#include <memory>

#include "triage/finding.h"

namespace opsieve {

inline constexpr ErrorSize kMoreThanANearMiss{.relative = std::numeric_limits<double>::min()};

// A failure as the search found it, before it is confirmed or shrunk.
struct FoundFailure : Failure {
  std::vector<std::shared_ptr<const Case>> earlier;  // the calls that its worker had run
  std::string source;                                // the file that it came from
  bool needs_fresh_worker = false;                   // its shrunk case did not fail in a fresh one
  bool is_reduced = false;                           // a program that has lost the steps it can
  std::optional<ErrorSize> least_error;              // that shrinking must keep
};

struct Examiner {
  // Adds to `finding` step by step, so that it holds what was learned if a step throws.
  void examine(const FoundFailure& found, Finding& finding) const;

  // Gives the finding a diagnosis, and a known issue that stands for that.
  void explain(const Confirmed& example, Finding& finding, bool only_as_known = false) const;

  Tester& tester;
  const std::vector<KnownIssue>& known;
  ShrinkLimits limits;
  bool keep_case = false;           // the finding shows it as it is
  bool is_sample = false;           // it matches a finding, and most likely shrinks to that
  bool spares_near_misses = false;  // so a wrong number must not be shrunk to one

 private:
  Confirmed confirmed(const FoundFailure& found) const;
  std::optional<KnownIssue> known_issue_for(const Confirmed& minimal, bool cut_short) const;
  Confirmed shrunk(const Confirmed& whole, ErrorSize least_error, Finding& finding) const;
};

// Its trigger is then its dtype.
void set_example(Finding& finding, const Confirmed& example);

// The finding of a failure that has not been run again. Its trigger is its dtype.
Finding as_found(const Tester& tester, const Failure& failure);

}  // namespace opsieve
