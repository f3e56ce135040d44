// A gradient case: a call, the inputs that require a gradient, and a gradient for each result.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// Whether autograd gives this input a gradient.
bool is_differentiable(const Case& c, size_t input);

// Why its gradients cannot be asked for, or nothing.
std::string gradient_error(const Case& c);
// Why its incoming gradients do not have the results' dtypes and shapes, or nothing.
std::string incoming_error(const Case& c);

// Their results are the gradients, in the order of `requires_grad`.
Plan plan_gradients(const Case& c);
std::unique_ptr<Reference> gradient_reference(const Context& context);

}  // namespace opsieve
