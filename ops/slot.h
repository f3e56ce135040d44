// The place of one operand in an operator's signature.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "core/dtype.h"
#include "core/shape.h"

namespace opsieve {

class Draw;
struct Case;

struct ResultType {
  DType dtype = DType::Float32;
  Shape shape;
  bool operator==(const ResultType&) const = default;
};
using ResultTypes = SmallVector<ResultType, 1>;

// The open interval where an operator and its derivative are defined and well conditioned.
struct Domain {
  double low = -INFINITY;
  double high = INFINITY;
  bool nonzero = false;

  bool has(double x) const { return x > low && x < high && (x != 0 || !nonzero); }
};
inline constexpr Domain kPositive{.low = 0};
inline constexpr Domain kNonzero{.nonzero = true};

// What the elements of an index tensor point into.
struct IndexInto {
  char loop = 0;        // a letter of some slot's axes; 0 for the first input's `dim`
  std::string ignored;  // the argument that names a value which is allowed out of range
};

struct Slot {
  std::string name = "input";
  // A letter for each dimension, as in einsum, and '*' for any number of batch dimensions.
  std::string axes = "*";
  bool broadcasts = false;
  bool ragged = false;  // its lengths may differ from the loops', as the geometry allows
  bool list = false;    // it takes a list; or, if it may be a number or left out, one operand
  bool number = false;  // it may be a Python number
  bool optional = false;
  bool keyword = false;  // it is passed by name, as all after it must be
  bool updated = false;  // the call may write to it
  bool host = false;     // it may be a 0-dim tensor on the host, while the others are on a device

  // Empty for data, whose dtype is the call's. A mask or an index lists its own, the usual first.
  DTypes dtypes;
  bool or_data = false;      // it may have the data's dtype too, as attention's mask may
  bool nonnegative = false;  // as a variance or a class weight is, but for a mistake
  std::optional<IndexInto> index;
  std::optional<std::array<double, 2>> range;  // that its values must lie in
  // Now and then gives the tensor values that are hard or typical for this very call, which is
  // valid. The later inputs already have theirs.
  void (*draw_hard)(Draw&, Case&, size_t input) = nullptr;
  std::optional<Domain> domain;  // where most generated values lie

  bool only_number = false;  // it is never a tensor
  bool constant = false;     // autograd gives it no gradient
  // For an operand with no axes of its own, such as an incoming gradient: the dtype and shape that
  // the rest of the call gives it. Nothing if that is invalid.
  std::function<std::optional<ResultType>(const Case&, size_t input)> follows;
};

inline Slot mask_slot(Slot slot) {
  slot.broadcasts = true;
  slot.dtypes = {DType::Bool};
  return slot;
}

inline Slot index_slot(Slot slot, IndexInto into = {}) {
  slot.dtypes = {DType::Int64, DType::Int32};
  slot.index = std::move(into);
  return slot;
}

}  // namespace opsieve
