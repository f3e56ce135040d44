// From a failure seen in a batch to a case that fails by itself.
#pragma once

#include <optional>
#include <span>

#include "properties/shrink/shrinker.h"
#include "triage/audited.h"

namespace opsieve {

struct Rate {
  int failures = 0;
  int runs = 0;
};

struct Confirmed : Failure {
  std::optional<Rate> flaky;    // if it does not fail every time
  bool in_used_worker = false;  // it has not yet been seen to fail in a fresh one
  // In an audit: whether it fails outside the script, if that has been tried; and what the case
  // holds of the script's data.
  std::optional<bool> repeats;
  Stored stored = Stored::ShrunkCase;

  Kind kind() const { return flaky ? Kind::Flaky : verdict.kind; }
  // One overflow can give inf, NaN or zero, so all of those count as one failure mode.
  std::string manner() const {
    return verdict.kind == Kind::Range ? "an overflow or underflow" : verdict.manner;
  }
};

// Runs the case alone in a fresh worker. If it passes there, finds out whether it needs the calls
// that came `earlier`, or fails only sometimes.
Confirmed confirm(Tester& tester, const Failure& failure, std::span<const Case> earlier);
// The same in the worker as it is, which saves starting one. Nothing unless it fails every time.
std::optional<Confirmed> confirm_in_used_worker(Tester& tester, const Failure& failure);

// Shrinks it, and confirms the result as it was itself confirmed.
Confirmed minimize(Tester& tester, const Confirmed& failure, const ShrinkLimits& limits);

// A variation that hangs takes its whole timeout, so those of a hang get a much shorter one.
inline double timeout_scale_for(Kind kind) { return kind == Kind::Hang ? 0.04 : 1; }

// Tests a variation of a failure until it fails in the same way, at most `runs` times.
Verdict test_until(Tester& tester, const Case& c, const Verdict& wanted, int runs);

}  // namespace opsieve
