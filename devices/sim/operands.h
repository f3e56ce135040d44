// How kernels read their operands and write their results.
#pragma once

#include "devices/sim/convert.h"
#include "devices/sim/kernels.h"

namespace opsieve::sim {

// Walks a tensor in the order of the output, repeating it where it is broadcast.
Cursor walk(const DeviceTensor& tensor, const Shape& shape);
// A Python number goes up as a 0-dim tensor that holds it exactly.
DeviceTensor as_tensor(const Argument& operand, DType common, bool round_to_common = false);

// One mark for each dimension of the first input, and a spare one.
std::vector<bool> dims_to_reduce(const Launch& launch);
// A view with the marked dimensions last.
DeviceTensor rows_last(DeviceTensor tensor, const std::vector<bool>& marked);

// The elements in row-major order, in registers of type T.
template <typename T>
std::vector<T> fetch(const DeviceTensor& tensor) {
  std::vector<T> values(tensor.numel());
  Cursor from(tensor.shape, tensor.strides);
  for (size_t i = 0; i < values.size(); ++i, from.next())
    values[i] = read<T>(tensor.dtype, tensor.address(from.offset()));
  return values;
}

template <typename T>
void put(const std::vector<T>& values, const DeviceTensor& tensor) {
  Cursor to(tensor.shape, tensor.strides);
  for (size_t i = 0; i < values.size(); ++i, to.next())
    write(values[i], tensor.dtype, tensor.address(to.offset()));
}

// Calls `kernel` with a value of the type that a float dtype is computed in.
template <typename Kernel>
Tensors in_working_precision(DType dtype, Kernel kernel) {
  require_support(category(dtype) == Category::Float, "sim has this kernel for floats alone");
  return dtype == DType::Float64 ? kernel(double{}) : kernel(float{});
}

}  // namespace opsieve::sim
