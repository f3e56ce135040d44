// Finds the simplest program that still fails in the same way, or the one call that is to blame.
#pragma once

#include "properties/shrink/shrinker.h"

namespace opsieve {

// Each candidate for a program has to be compiled, so it gets so many times --shrink-time.
inline constexpr double kLongerForPrograms = 6;

// Each of these may give a single call. The first only removes steps and outputs, which is enough
// to tell whether the failure is a new one.
Failure reduce_program(Tester& tester, const Failure& failure, const ShrinkLimits& limits);
Failure shrink_program(Tester& tester, const Failure& failure, const ShrinkLimits& limits);

}  // namespace opsieve
