// Generators of values. They know kinds of input, never particular bugs.
#pragma once

#include "core/tensor.h"
#include "ops/operator.h"
#include "properties/generate/scope.h"

namespace opsieve {

// Ordinary values mostly; also special, extreme and related ones.
Tensor draw_tensor(Draw& draw, DType dtype, const Shape& shape, Hints hints);

// A Python number to go with a tensor of this dtype.
Number draw_scalar(Draw& draw, DType beside);

// Mostly gives the float operands of a large call values that keep a long sum's bound narrow.
void draw_sharp_values(Draw& draw, Case& c);

// Nothing but special values and limits.
Tensor draw_hard_tensor(Draw& draw, DType dtype, const Shape& shape);

// Puts special values and limits at the same places of both inputs, where they meet.
void pair_hard_values(Draw& draw, Case& c);

// Makes the first input a multiple of the second, or a neighbour of one.
void relate_quotients(Draw& draw, Case& c);
// The same with a factor of at most `most`, of either sign.
void relate_multiples(Draw& draw, Case& c, int64_t most);

// Puts values at the operator's landmarks, and beside them.
void approach_landmarks(Draw& draw, Input& input, DType common, const Hints& hints);

// Replaces the values of a float tensor that are outside the domain.
void move_into(Draw& draw, Tensor& tensor, const Domain& domain);

// Replaces inf and NaN, which leave a complex result unspecified.
void avoid_non_finite(Input& input);

// Replaces zeros in an integer divisor: one of them excuses the whole call.
void avoid_zeros(Input& divisor, DType dtype);

}  // namespace opsieve
