// The edits that the shrinker tries on a program, in stages.
#pragma once

#include <functional>

#include "core/case.h"

namespace opsieve {

using ProgramEdit = std::function<void(Case&)>;
using ProgramEdits = std::vector<ProgramEdit>;

// `calls` are its steps with their true operands, or none if those are not known.
using ShrinkStage = ProgramEdits (*)(const Case& program, const std::vector<Case>& calls);

// Fewer outputs, steps, calls and options.
ProgramEdits fewer_parts(const Case& c, const std::vector<Case>& calls);
// Plainer operators, arguments, layouts, dtypes and values, and shorter lengths.
ProgramEdits plainer_parts(const Case& c, const std::vector<Case>& calls);

}  // namespace opsieve
