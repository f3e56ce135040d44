#pragma once

#include <string>
#include <vector>

#include "core/coverage.h"
#include "ops/operator.h"

namespace opsieve {

// Worst first. docs/findings.md gives their meanings.
enum class Kind : uint8_t {
  Crash,
  Hang,
  Memory,
  Value,
  Meta,
  Error,
  Compile,
  Flaky,
  Special,
  Range,
  Precision
};
inline const Names kKindNames{"crash",   "hang",  "memory",  "value", "meta",     "error",
                              "compile", "flaky", "special", "range", "precision"};
inline const std::string& name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

// What shrinking must preserve. Every kind of wrong number has the same symptom, Kind::Value.
inline Kind symptom_of(Kind kind) { return kind > Kind::Flaky ? Kind::Value : kind; }

struct Verdict {
  enum class Status : uint8_t {
    Pass,
    Vacuous,  // nothing that the device could have answered would have failed
    Unsupported,
    Fail,
  };

  Status status = Status::Pass;
  bool fell_back = false;
  bool retired = false;  // the worker did not survive it
  bool invalid = false;  // the call had to raise
  Tally tally;
  // For a user's own operator: why the tolerance was measured, if it was; or why it would need to
  // be.
  std::optional<std::string> why_measured;
  std::string no_derived_bound;
  Names signals;      // what a compiler did with a program, if it was asked
  Coverage coverage;  // likewise

  // The rest is for a failure; an unsupported case has `observed` too.
  Kind kind = Kind::Value;
  std::string manner;  // a short text that is the same for all cases of one defect
  std::string observed;
  std::string expected;
  std::string report;         // a sanitizer's, with its stack
  std::string configuration;  // of Triton's autotuner
  std::string stores;         // a value of `stores_16bit` under which the case would pass
  std::string wording;        // what the error had to say, if that is the failure
  Names aliased;              // two tensors of a program that share memory wrongly, or fail to
  ResultTypes results;        // as planned
  bool near = false;          // a wrong number, but close to its bound
  bool shared = false;        // the reference device fails in the same way

  bool failed() const { return status == Status::Fail; }
  Kind symptom() const { return symptom_of(kind); }
};

// Whether `b` fails as `a` does, whatever the numbers.
inline bool same_failure(const Verdict& a, const Verdict& b) {
  return a.failed() && b.failed() && a.symptom() == b.symptom() && a.shared == b.shared &&
         (a.symptom() == Kind::Value || a.manner == b.manner);
}

}  // namespace opsieve
