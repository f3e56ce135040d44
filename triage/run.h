// All that one run found.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "triage/causes.h"
#include "triage/histograms.h"

namespace opsieve {

struct OpCounts {
  int64_t judged = 0;  // the next five are among these
  int64_t gradients = 0;
  int64_t failed = 0;
  int64_t vacuous = 0;
  int64_t fallback = 0;
  int64_t invalid = 0;
  int64_t unsupported = 0;
  int64_t skipped = 0;  // to avoid a crash or a hang, or for lack of time
  int64_t elements = 0;
  int64_t vacuous_elements = 0;
  int64_t not_sampled_elements = 0;  // of large results; these are not among `elements`
  std::map<std::string, int64_t> unsupported_by_reason;
  std::map<std::string, int64_t> empirical_by_reason;  // those judged by a measured tolerance

  // The cases that ran on the device and could have failed.
  int64_t checked() const { return judged - std::max(vacuous, fallback); }

  void add(const Case& c, const Verdict& verdict);
  OpCounts& operator+=(const OpCounts& other);
};

using CountsByOp = std::map<std::string, OpCounts>;

struct Statistics {
  CountsByOp by_op;
  Histograms histograms;

  Statistics& operator+=(const Statistics& other);

  OpCounts total() const;
  // Those that have counts, in the order of their declarations.
  std::vector<const Operator*> operators() const;
};

// The kinds of new finding that fail a run.
struct FailOn {
  // From kinds, "all" and "none". Throws InputError.
  static FailOn parse(const Names& words);
  bool operator()(const Finding& finding) const {
    return finding.is_new() && !spared.contains(finding.kind);
  }
  // Whether a wrong number fails the run, and one that is just past its bound does not.
  bool spares_near_misses() const {
    return spared.contains(Kind::Precision) && !spared.contains(Kind::Value);
  }

  std::set<Kind> spared;
};

struct Run {
  std::string command;
  Setup setup;
  std::string description;  // of the device
  uint64_t seed = 0;
  double seconds = 0;  // without start-up and shrinking
  bool interrupted = false;
  bool out_of_time = false;  // --time ended the search
  std::string error;         // what else ended it
  Statistics statistics;
  Names chosen;                      // the operators that should each have had enough cases
  std::optional<int64_t> min_cases;  // fewer than these fail the run
  int64_t files_not_run = 0;
  std::vector<Finding> findings;
  FailOn fails;
  int64_t left_by_exploring = 0;  // findings of other causes, which --accept met and left out
  bool had_known = false;         // a file of known issues
  std::vector<KnownIssue> fixed;
  int64_t examples_not_run = 0;  // of known issues
  Names devices;                 // their labels, if the run compared several
  Names unreadable;              // a message for each file that was skipped
  Path out;
  std::optional<Audited> audited;

  bool has_new() const;
  bool has_failed() const { return std::ranges::any_of(findings, fails); }
  std::vector<Cause> causes() const { return causes_of(findings); }
  int64_t enough_cases() const { return min_cases.value_or(10); }
  // The chosen operators that had fewer, each with its checked cases.
  std::vector<std::pair<std::string, int64_t>> too_few() const;
  // "fewer than 10 cases were checked of mm (0), conv2d (4)"
  std::string too_few_text() const;
  // "41,200 cases judged in 3.1 s; 5 new findings of 2 causes, 1 known"
  std::string outcome_text() const;
  // The shell command that replays a finding.
  std::string replay_command(const Finding& finding) const;
};

}  // namespace opsieve
