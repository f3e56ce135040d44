// The values that the steps of a program really get.
#pragma once

#include "core/outcome.h"

namespace opsieve {

// Asks a worker to run the program in eager PyTorch, and to return each step's operands.
Staged stage_for_operands(const Case& program);
// From its answer.
std::vector<Case> steps_as_calls(const Case& program, const Outcome& outcome);

}  // namespace opsieve
