// A reference as a function from enclosures to enclosures, so that one can be composed from others.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// Bounds the results of a call whose input i may be anything in `*inputs[i]`. Each such tensor has
// the dtype and shape of the case's input, whose own values are not used. An input with a null
// pointer, or with none, is exactly what the case says. The inputs that the call updates follow its
// results. `accuracy` is that of the operator and the plan's common dtype.
//
// An enclosure holds what any correct device may give, both before and after it is rounded to the
// dtype. Its true value is that of the call on the inputs' true values.
//
// Where there is no useful bound, an element is unbounded, which for an integer is the range of its
// dtype. That is so for:
//   - every result of topk, sort and ifmr, and every complex result;
//   - an index of argmax or argmin that a range leaves open;
//   - integer arithmetic on an element with a range;
//   - remainder, fmod and pow where a range holds a jump;
//   - histc of ranges, unless min and max are given;
//   - the whole call, if an input has a range and it computes with complex numbers, is a gradient
//     case, or has the hint `exact_inputs`;
//   - the whole call, if it is not elementwise or a movement, and a range is of integers or
//     booleans, or may be infinite or NaN.
// A comparison, a floor or a mask that a range leaves open gives both outcomes, and all between.
//
// Throws InputError if the call is invalid or has no built-in reference.
std::vector<EnclosedTensor> evaluate(const Case& c,
                                     const std::vector<const EnclosedTensor*>& inputs,
                                     const Accuracy& accuracy);

}  // namespace opsieve
