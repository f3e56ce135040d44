// Reads the calls that a user's reference made. python/opsieve/reference/tracer.py is the other
// side.
#pragma once

#include <stdexcept>

#include "core/io/json.h"
#include "core/program.h"

namespace opsieve {

// The message names the call that no bound can be derived for.
struct NoDerivedBound : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// `data` holds what the JSON points into. Throws NoDerivedBound.
Program read_trace(const Json& trace, std::string_view data);

// A tensor's dtype, shape and bytes, as the trace gives those of a leaf.
Leaf read_leaf(const Json& leaf, std::string_view data);

}  // namespace opsieve
