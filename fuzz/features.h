// What a search is guided by: numbers that stand for what a case is and what it made the device do.
#pragma once

#include <array>
#include <vector>

#include "oracles/verdict.h"
#include "triage/traits.h"

namespace opsieve {

inline constexpr size_t kFeatures = 1 << 23;
using Features = std::vector<uint32_t>;  // each below kFeatures

// How near the error of a passing case came to a limit, from 0 up to 1: as a fraction of its bound,
// and in ULPs. It is 0 for an error right on the limit, since small changes of value do not push
// such an error further.
std::array<double, 2> nearness(const Verdict& verdict);

// The classes of dtype, layout, size, argument and value, their pairs, the nearness, and what the
// verdict has of the device's coverage. None for a failure or an unsupported case, so that a search
// does not come back to it. `traits` are those of the case.
Features features_of(const Case& c, const TraitSet& traits, const Verdict& verdict);
Features features_of(const Case& c, const Verdict& verdict);

// Those classes three at a time. There are too many to keep a case in the corpus for each.
Features triples_of(const Case& c, const TraitSet& traits);

}  // namespace opsieve
