// The properties that a device is tested for, as RapidCheck generators of pairs of calls.
//
// A property holds when the oracle accepts the outcome of each call. A violation is therefore
// one case, which shrinks and replays by itself. Under ctest the two results are compared as well.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "ops/operator.h"
#include "properties/generate/scope.h"

namespace rc {
template <typename T>
class Gen;
}

namespace opsieve {

// The part of the first call that the second one repeats.
struct Overlap {
  int axis = -1;  // of its loops, or -1 for the whole call
  int64_t start = 0;
  int64_t length = 0;
};

struct CasePair {
  std::array<Case, 2> cases;
  std::optional<Overlap> overlap;  // nothing if their results need not agree
};

struct Property {
  std::string name;
  rc::Gen<CasePair> (*pairs)(const Operator& op, const std::shared_ptr<const Scope>& scope);
  bool of_gradients = false;
};
const std::vector<Property>& all_properties();

// The property's pairs, kept to the calls that the scope's kernels take. The scope must hold one of
// the operator's dtypes.
rc::Gen<CasePair> generator(const Operator& op, const Property& property, const Scope& scope);
// The pairs of all the properties, in the proportions of a search.
rc::Gen<CasePair> mixed_generator(const Operator& op, const Scope& scope);

// Cases [first, first + count) of the operator's stream, which comes from mixed_generator(). Case i
// depends on the seed, the operator, the scope and i alone.
std::vector<Case> sample(const Operator& op, const Scope& scope, uint64_t seed, int64_t first,
                         int64_t count);

}  // namespace opsieve
