// The calls that have failed in a script, and a thread that turns them into findings.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "audit/repeater.h"

namespace opsieve {

// Any thread may call it.
class Failures {
 public:
  // `on_change` is called, with no lock held, when the findings have changed.
  Failures(const AuditOptions& options, Deadline& deadline, std::function<void()> on_change);
  ~Failures() { finish(); }

  // A call that fails as an earlier one of its signature did is only counted. It waits while the
  // calls that are still to be examined hold too much memory.
  void note(const JudgedCall& judged);
  // A crash, or a compiled region. Unless it `is_certain`, it is a finding only if it fails again.
  void note_whole(FailedCall call, bool is_certain);
  // Examines those that wait, and takes no more.
  void finish();

  // In the order in which they first happened.
  std::vector<Finding> findings() const;

 private:
  struct Entry {
    Finding finding;
    std::unique_ptr<FailedCall> waiting;
    bool needs_repeat = false;  // to be a finding
  };
  struct Seen {
    size_t entry;
    double error;
  };

  size_t add(FailedCall call, bool needs_repeat);
  std::optional<Finding> explaining(const FailedCall& call) const;
  void examine_all();

  const AuditOptions& options_;
  Deadline& deadline_;
  std::function<void()> on_change_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  size_t examined_ = 0;
  int64_t bytes_waiting_ = 0;
  bool finishing_ = false;
  std::map<std::pair<uint64_t, std::string>, Seen> seen_;  // by signature and manner
  std::thread examiner_;
};

}  // namespace opsieve
