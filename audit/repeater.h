// Repeats a script's failed call in a fresh process, and shrinks it there.
#pragma once

#include <map>
#include <set>

#include "audit/failed_call.h"
#include "audit/options.h"
#include "triage/finding.h"

namespace opsieve {

// The finding of a call that has not been repeated.
Finding unrepeated_finding(const FailedCall& call, const AuditOptions& options);

// One thread must make it and use it, since its workers end with that thread.
class Repeater {
 public:
  Repeater(const AuditOptions& options, Deadline& deadline)
      : options_(options), deadline_(deadline), known_(options.known) {}

  // `finding` starts as unrepeated_finding(). If the call does not repeat, it says so.
  Finding examine(const FailedCall& call, Finding finding);

 private:
  Tester& tester_for(const FailedCall& call);
  void try_known_examples(Tester& tester, const std::string& op);
  Finding repeat(const FailedCall& call, Finding finding);

  const AuditOptions& options_;
  Deadline& deadline_;
  std::vector<KnownIssue> known_;
  std::set<std::string> tried_known_;  // operators
  std::map<Names, std::unique_ptr<Tester>> testers_;
};

}  // namespace opsieve
