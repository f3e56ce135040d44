// Before findings are accepted, finds the other forms that their causes take, which a later search
// would report as new.
#pragma once

#include "properties/generate/scope.h"
#include "search/search.h"

namespace opsieve {

// Varies each new finding, and gives its operands to those of `ops` that take them. `triage` gets
// the failures.
void explore(Search& search, Triage& triage, const std::vector<const Operator*>& ops,
             const Scope& scope, uint64_t seed);

// Drops the findings whose cause no file showed. No one has seen those, so they are not accepted.
void keep_causes_of_files(Run& run);

}  // namespace opsieve
