// All that one run found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "triage/finding.h"
#include "triage/histograms.h"

namespace opsieve {

struct OpCounts {
  int64_t judged = 0;  // the next four are among these
  int64_t failed = 0;
  int64_t vacuous = 0;
  int64_t fallback = 0;
  int64_t invalid = 0;
  int64_t unsupported = 0;
  int64_t skipped = 0;  // they matched a known crash or hang
  int64_t elements = 0;
  int64_t vacuous_elements = 0;
  std::map<std::string, int64_t> unsupported_by_reason;

  void add(const Verdict& verdict);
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

struct Run {
  std::string command;
  Setup setup;
  std::string description;  // of the device
  uint64_t seed = 0;
  double seconds = 0;  // without start-up and shrinking
  bool interrupted = false;
  Statistics statistics;
  std::vector<Finding> findings;
  bool had_known = false;  // a file of known issues
  std::vector<KnownIssue> fixed;
  Names devices;     // their labels, if the run compared several
  Names unreadable;  // a message for each file that was skipped
  Path out;

  bool has_new() const;
  // "41,200 cases judged in 3.1 s; 2 new findings, 1 known"
  std::string outcome_text() const;
  // The shell command that replays a finding.
  std::string replay_command(const Finding& finding) const;
};

}  // namespace opsieve
