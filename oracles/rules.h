// PyTorch's rules for dtypes, shapes, dimensions and destinations, which many operators share.
#pragma once

#include <optional>

#include "oracles/operator.h"

namespace opsieve {

// torch.promote_types
DType promote(DType a, DType b);
// torch.result_type of the inputs. Nothing when it would be a complex of 16-bit parts.
std::optional<DType> result_type(const Case& c);
// torch.can_cast
inline bool can_cast(DType from, DType to) { return category(from) <= category(to); }

// Whether the inputs broadcast to frame_of(c).
bool broadcasts(const Case& c);

// A dimension counted from 0. Nothing when it is out of range. A 0-dim tensor takes 0 and -1.
std::optional<int> wrap_dim(int64_t dim, int rank);

// Which dimensions of the input an argument of Role::Dims names; null, None and [] name them all.
// Nothing when one is out of range, unknown or repeated.
std::optional<std::vector<bool>> named_dims(const Arg* dims, const Layout& input);

// Adds to the plan of a valid call what follows from where its tensors live: overlap, resizing,
// the host, and layouts that the operator does not promise to take.
void plan_placement(const Case& c, Plan& plan);

}  // namespace opsieve
