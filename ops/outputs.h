// What a device's answer to a case holds. Its outputs are the results of the call, or in a gradient
// case the gradients; and then the inputs that the call updates.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// The operator's own plan and reference, or those of its gradients.
Plan plan_outputs(const Case& c);
std::unique_ptr<Reference> reference_for(const Context& context);

std::vector<size_t> updated_inputs(const Case& c, const Plan& plan);

// Of the call's results: "values", "indices".
Names result_names(const Case& c);
// Of all its outputs: "result", "b"; or "a_grad".
Names output_names(const Case& c);

}  // namespace opsieve
