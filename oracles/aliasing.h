// Which of a program's inputs and results share memory.
#pragma once

#include "oracles/verdict.h"

namespace opsieve {

// Each list has, for each input and then each result, the first of them that it overlaps.
// Nothing if the device's are those of eager PyTorch.
std::optional<Verdict> judge_aliasing(const Case& program, const Shape& got, const Shape& expected);

}  // namespace opsieve
