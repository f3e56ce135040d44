// What the kernels are given, and the checks that they share.
#pragma once

#include <stdexcept>
#include <variant>
#include <vector>

#include "core/outcome.h"
#include "devices/sim/faults.h"
#include "devices/sim/memory.h"

namespace opsieve::sim {

inline constexpr int64_t kLanes = 16;  // of a vector
inline constexpr int64_t kTile = 256;  // elements that fit the local buffer

// What lasts from one call to the next.
struct Chip {
  Faults faults;
  bool broken = false;  // an illegal access has happened
  uint64_t clock = 0;   // never the same twice
};

using Argument = std::variant<DeviceTensor, Number>;

struct Launch {
  Chip& chip;
  const Call& call;
  SmallVector<Argument, 3> inputs;
  SmallVector<DeviceTensor, 2> destinations;

  bool has(Fault fault) const { return chip.faults[fault]; }
  const DeviceTensor& tensor(size_t input) const { return std::get<DeviceTensor>(inputs[input]); }
  // Where result number `index` goes: a new tensor, or the destination, resized if it must be.
  DeviceTensor output(size_t index, DType dtype, const Shape& shape,
                      int format = kFormatUndefined) const;
};

// Ends a call without results.
struct Refusal : std::runtime_error {
  Refusal(Outcome::Status status, const char* message)
      : std::runtime_error(message), status(status) {}
  Outcome::Status status;
};

inline void require(bool holds, const char* error) {
  if (!holds) throw Refusal(Outcome::Status::Raised, error);
}

inline void require_support(bool supported, const char* lacking) {
  if (!supported) throw Refusal(Outcome::Status::Unsupported, lacking);
}

// A dimension as PyTorch counts them, from the front.
inline int from_front(int64_t dim, int rank) {
  const int64_t front = dim >= 0 ? dim : dim + (rank > 0 ? rank : 1);
  require(front >= 0 && (front < rank || front == 0), "Dimension out of range");
  return static_cast<int>(front);
}

using Tensors = std::vector<DeviceTensor>;

Tensors run_elementwise(const Launch& launch);
Tensors run_std_mean(const Launch& launch);
Tensors run_topk(const Launch& launch);
Tensors run_ifmr(const Launch& launch);
Tensors run_unary(const Launch& launch);
Tensors run_where(const Launch& launch);
Tensors run_cat(const Launch& launch);
Tensors run_index_select(const Launch& launch);
Tensors run_sum(const Launch& launch);
Tensors run_softmax(const Launch& launch);
Tensors run_mm(const Launch& launch);
Tensors run_scaled_mm(const Launch& launch);
Tensors run_copy(const Launch& launch);
Tensors run_quantize(const Launch& launch);
Tensors run_dequantize(const Launch& launch);

bool has_backward(std::string_view op);
// The gradient of the first input, from the result of the launch and the gradient of that.
Tensors run_backward(const Launch& launch, const DeviceTensor& result,
                     const DeviceTensor& incoming);

// `args` are those of the launch.
void plant_dispatch_faults(Launch& launch, Args& args);

// The dtype and shape of an elementwise result. Throws Refusal.
DType common_dtype(const Argument& a, const Argument& b);
Shape common_shape(const Argument& a, const Argument& b);

}  // namespace opsieve::sim
