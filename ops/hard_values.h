// For Slot::draw_hard: values that depend on a call's arguments or on the dtype of its result.
#pragma once

#include <functional>

#include "core/case.h"
#include "core/draw.h"

namespace opsieve {

// Gives each element of a small tensor the value for its index, and some elements of a large one.
void replace_elements(Draw& draw, Tensor& tensor,
                      const std::function<Number(Draw&, int64_t)>& value_at);

// The value of the dtype that is nearest to this one, or a neighbour of that.
Number draw_at_or_beside(Draw& draw, double value, DType dtype);

// For the source of a cast to a float: halfway between two values of the result's dtype, where it
// overflows and where it underflows, and next to those.
void approach_ties(Draw& draw, Case& c, size_t input);

// For the gradient of a maximum. A small tensor often gets ties. A large one seldom does, since
// each tie leaves its elements open.
void draw_ties(Draw& draw, Case& c, size_t input);
// Mostly gives it values near ±1, so that a long product stays in range.
void draw_factors(Draw& draw, Case& c, size_t input);

// A scale such as calibration gives. Many are powers of two, which scale without rounding.
double draw_scale(Draw& draw);
// Mostly fills the tensor with those.
void draw_scales(Draw& draw, Case& c, size_t input);

}  // namespace opsieve
