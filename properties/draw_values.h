// Generators of values. They know kinds of input, never particular bugs.
#pragma once

#include "core/tensor.h"
#include "oracles/operator.h"
#include "properties/draw.h"

namespace opsieve {

// Ordinary values mostly; also special, extreme and related ones.
Tensor draw_tensor(Draw& draw, DType dtype, const Shape& shape, const Hints& hints);

// A Python number to go with a tensor of this dtype.
Number draw_scalar(Draw& draw, DType beside);

// Puts special values and limits at the same places of both inputs, where they meet.
void pair_hard_values(Draw& draw, Case& c);

// Makes the first input a multiple of the second, or a neighbour of one.
void relate_quotients(Draw& draw, Case& c);

// Replaces zeros in an integer divisor: one of them excuses the whole call.
void avoid_zeros(Input& divisor, DType dtype);

}  // namespace opsieve
