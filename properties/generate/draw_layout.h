// Generators of strides and storage formats.
#pragma once

#include "core/tensor.h"
#include "properties/generate/scope.h"

namespace opsieve {

// A blocked format pads a thin tensor to hundreds of times its size, and a large one to gigabytes.
bool is_padded_too_far(const Tensor& tensor);
// Leaves the format as it is if the new one does not fit the rank, or would pad too far.
void try_format(Tensor& tensor, int format);

// The same values as a transposed, stepped, padded or offset view, or in a storage format.
Tensor draw_layout(Draw& draw, const Tensor& tensor);
// A view that repeats a part of the tensor along one or more dimensions, with stride 0, if it can.
Tensor draw_repetition(Draw& draw, const Tensor& tensor);

}  // namespace opsieve
