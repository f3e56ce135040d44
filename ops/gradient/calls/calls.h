// How ATen spells each backward operator. The forward operator's gradient rule judges it.
#pragma once

#include "ops/gradient/backward_operator.h"

namespace opsieve {

using Calls = std::vector<std::pair<std::string, BackwardCall>>;  // each with its forward operator

Calls activation_calls();
Calls softmax_and_loss_calls();
Calls norm_calls();
Calls resampling_calls(const std::vector<Operator>& forward);
Calls indexing_calls();
BackwardCall convolution_call(const Operator& forward);
BackwardCall pool_call(const Operator& forward);
BackwardCall attention_call();

// torch.ops.aten.NAME(grad_output, ARGUMENTS)
std::string aten_call(const std::string& name, const std::string& arguments);
// One that takes the gradient and then these arguments, under the names of the forward operator.
BackwardCall plain_call(const std::string& name, const std::string& arguments,
                        const std::string& renames = "");
BackwardCall from_result(BackwardCall call, Domain domain);

// Stands in for an operand that ATen is given only the shape of, or only a place in `output_mask`.
void add_shaped_operand(Case& c, const std::string& name, const Shape& shape);
void add_bias_if_wanted(Case& c);

}  // namespace opsieve
