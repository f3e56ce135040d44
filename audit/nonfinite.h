// Calls that make NaN or infinity of finite inputs, or NaN of infinite ones.
#pragma once

#include "audit/magnitude.h"
#include "audit/observed_call.h"
#include "ops/operator.h"

namespace opsieve {

// Nothing if an input was as bad as the worst of its outputs. The cause is not known yet.
std::optional<NonFinite> as_nonfinite(const ObservedCall& call, Worst of_outputs);

// With its cause, from what the oracle accepts for the worst element of these outputs of a case.
std::optional<NonFinite> explained(NonFinite call, const Context& context,
                                   const std::vector<Result>& outputs);

}  // namespace opsieve
