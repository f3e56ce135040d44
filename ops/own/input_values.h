// The values that one input of a user's own operator may hold. docs/references.md gives the
// meanings.
#pragma once

#include <optional>

#include "core/draw.h"
#include "core/tensor.h"

namespace opsieve {

struct InputValues {
  enum class Are : uint8_t {
    Numbers,  // from `low` to `high`, or `special`
    Indices,  // below the limit, or `ignored`
    Offsets,  // that rise from 0 to the limit, by `low` at least
    Lengths,  // from `low` to the limit
  };

  // `limit` is the length of the dimension that integers refer to.
  bool allows(const Tensor& tensor, int64_t limit) const;
  // Changes as few values as it can.
  void repair(Tensor& tensor, int64_t limit) const;
  // Draws what the generators of plain numbers do not know: structure, and special values.
  void draw(Draw& draw, Tensor& tensor, int64_t limit) const;

  Are are = Are::Numbers;
  double low = -1000;
  double high = 1000;
  std::vector<double> special;
  bool distinct = false;
  std::optional<int64_t> ignored;
};

}  // namespace opsieve
