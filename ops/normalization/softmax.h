// What softmax shares with the losses that are built on it.
#pragma once

#include <span>

#include "ops/tensor_rows.h"

namespace opsieve {

// Where no probability is so near 1 that a gradient is lost in its rounding error.
inline constexpr Domain kModestLogits{-3, 3};

std::vector<Enclosure> logits_of(const Context& context, const Rows& rows, int64_t row);

// The gradient of log_softmax along one row, from its stored result y: g - exp(y)·Σg.
std::vector<Enclosure> log_softmax_gradient(const Arithmetic& math, std::span<const Enclosure> y,
                                            std::span<const Enclosure> grad);

}  // namespace opsieve
