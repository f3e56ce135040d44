// Finds the simplest program that still fails in the same way, or the one call that is to blame.
#pragma once

#include "properties/shrink/shrinker.h"

namespace opsieve {

// Each candidate for a program has to be compiled, so it gets so many times --shrink-time.
inline constexpr double kLongerForPrograms = 6;

// A step that fails in the same way as a single call, on the values that it gets in the program.
// Nothing for a case that is no program.
std::optional<Failure> failing_step(Tester& tester, const Failure& failure);

// It may give a single call.
Failure shrink_program(Tester& tester, Failure failure, const ShrinkLimits& limits);

}  // namespace opsieve
