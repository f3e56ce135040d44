#pragma once

#include "triage/finding.h"

namespace opsieve {

// From 0 to 1: how wrong the finding is, times how ordinary an input it needs. It only ranks.
double harm_of(const Finding& finding);

}  // namespace opsieve
