// Cases near a failing one, which tell a true explanation from a coincidence.
#pragma once

#include <functional>

#include "core/case.h"

namespace opsieve {

using NumberEdit = std::function<Number(const Number&, DType)>;

// Lists the tensor's values, and edits each.
void edit_values(Tensor& tensor, const NumberEdit& edit);
// The tensors of numbers that a call computes with: no masks, indices or `out`.
SmallVector<Tensor*> operands_of(Case& c);
// An integer stays one if it can.
Number number_like(const Number& x, Wide value);
// Edits the real parts of one of those tensors, by its number, or of all or none.
inline constexpr int kAllOperands = -1;
inline constexpr int kNoOperand = -2;
void edit_operands(Case& c, int which, const std::function<Wide(Wide, DType)>& edit);

// Each float is multiplied by a number between the two, and stays finite if it was. A large
// integer moves a little toward 0.
Case with_scaled_values(Case c, double low, double high, uint64_t seed);
// With the same shapes and layouts.
std::vector<Case> with_other_values(const Case& c);
// With ordinary values. The first is a little longer along every axis, and the others are longer
// than a vector or a tile along one.
std::vector<Case> with_other_lengths(const Case& c);
// The same operands, given to each operator of the same family that takes them, in each mode.
std::vector<Case> with_other_operators(const Case& c);

}  // namespace opsieve
