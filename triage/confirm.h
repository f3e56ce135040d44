// From a failure seen in a batch to a case that fails by itself.
#pragma once

#include <optional>
#include <span>

#include "properties/shrinker.h"

namespace opsieve {

struct Rate {
  int failures = 0;
  int runs = 0;
};

struct Confirmed : Failure {
  std::optional<Rate> flaky;  // if it does not fail every time

  Kind kind() const { return flaky ? Kind::Flaky : verdict.kind; }
  // One overflow shows as inf, NaN or zero by turns, so those count as one manner.
  std::string manner() const {
    return verdict.kind == Kind::Range ? "an overflow or underflow" : verdict.manner;
  }
};

// Runs the case alone in a fresh worker. If it passes there, finds out whether it needs the calls
// that came `earlier`, or fails only sometimes.
Confirmed confirm(Tester& tester, const Failure& failure, std::span<const Case> earlier);

// Shrinks it, and confirms the result.
Confirmed minimize(Tester& tester, const Confirmed& failure, const ShrinkLimits& limits);

// Tests a variation of a failure until it fails in the same way, at most `runs` times.
Verdict test_until(Tester& tester, const Case& c, const Verdict& wanted, int runs);

}  // namespace opsieve
