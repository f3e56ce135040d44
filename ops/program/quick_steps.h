// The commonest steps of a program, bounded straight from their operands' enclosures. evaluate()
// takes several times as long, since it first lays out a whole call.
#pragma once

#include <map>
#include <optional>

#include "ops/operator.h"

namespace opsieve {

// By the inputs of the call.
using EnclosedOperands = std::map<size_t, EnclosedTensor>;

// Nothing for any other step. `truncates` is as for enclosed_product().
std::optional<EnclosedTensor> bound_quickly(const Case& call, const EnclosedOperands& operands,
                                            const Accuracy& accuracy, bool truncates);

// Walks an operand in row-major order, as if it had been broadcast to a shape.
Cursor cursor_in(const EnclosedTensor& operand, const Shape& shape);

}  // namespace opsieve
