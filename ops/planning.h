// What the plan of every call has in common.
#pragma once

#include "ops/pytorch_rules.h"

namespace opsieve {

inline const Plan kBadDim{.invalid = "a dim is out of range or repeated"};
inline const Plan kBadShapes{.invalid = "the shapes do not match"};

// Completes the plan of a call whose shapes and dimensions are valid, with what follows from its
// choices, its operands' dtypes, its indices, and where its tensors live.
Plan complete(const Case& c, Plan plan);

// The same for one result, of the dtype that it is computed in.
inline Plan returning(const Case& c, DType dtype, Shape shape, Plan plan = {}) {
  plan.common = dtype;
  plan.results = {{dtype, std::move(shape)}};
  return complete(c, std::move(plan));
}

// The same for a result that is computed in plan.common, and cast to its destination if it has one.
void make_elementwise(const Case& c, DType result, Plan& plan);
inline Plan plan_elementwise(const Case& c, DType result, Plan plan) {
  make_elementwise(c, result, plan);
  return plan;
}

// Whether a result of this shape can be counted and allocated at all.
inline bool is_countable(const Shape& shape) {
  return std::ranges::all_of(shape, [](int64_t length) { return length >= 0; }) &&
         volume(shape) <= 0x1p58;
}

// Gives a declaration its family, a method and `out`, and rows along `dim` if it has that.
inline Operator reduction(Operator op) {
  op.family = Family::Reduction;
  if (op.param("dim") != nullptr) op.geometry = along_dim(op.geometry);
  op.has_method = op.has_out = true;
  return op;
}

}  // namespace opsieve
