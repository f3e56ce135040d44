// The part of a manifest that declares an operator of the user's own.
// python/opsieve/declaration.py is the other side, and has checked what it says.
#pragma once

#include "core/io/json.h"
#include "ops/operator.h"

namespace opsieve {

// Throws InputError.
Operator read_own_operator(const std::string& name, const Json& entry);

}  // namespace opsieve
