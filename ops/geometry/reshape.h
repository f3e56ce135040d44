// Edits that make a tensor fit a call, and keep as much of it as they can.
#pragma once

#include <functional>

#include "core/args.h"
#include "core/tensor.h"

namespace opsieve {

// A tensor of another shape with the same kind of layout, and the same values over again.
Tensor reshape_like(const Tensor& tensor, const Shape& shape);
// The same for one dimension, by slicing where it can.
Tensor with_length(const Tensor& tensor, int dim, int64_t length);

// Gives it this dtype and shape. Where it is cut, it keeps the part from `start` on.
void fit_to(Tensor& tensor, DType dtype, const Shape& shape, int64_t start = 0);

// Folds the values that are outside [low, high] into it, except those that are spared.
void fold_into_range(Tensor& tensor, Wide low, Wide high,
                     const std::function<bool(const Number&)>& is_spared = nullptr);

}  // namespace opsieve
