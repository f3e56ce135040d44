#include "devices/sim/operands.h"

#include <algorithm>

namespace opsieve::sim {

Cursor walk(const DeviceTensor& tensor, const Shape& shape) {
  Shape strides(shape.size() - tensor.shape.size(), 0);
  for (int d = 0; d < tensor.rank(); ++d)
    strides.push_back(tensor.shape[d] > 1 ? tensor.strides[d] : 0);
  return {shape, strides};
}

DeviceTensor as_tensor(const Argument& operand, DType common, bool round_to_common) {
  const auto* number = std::get_if<Number>(&operand);
  if (number == nullptr) return std::get<DeviceTensor>(operand);
  const DType exact = number->is_integral() ? DType::Int64 : DType::Complex128;
  DeviceTensor tensor = DeviceTensor::allocate(round_to_common ? common : exact, {});
  if (number->is_integral()) {
    write(number->integer, tensor.dtype, tensor.address(0));
  } else {
    write(std::complex(number->re, number->im), tensor.dtype, tensor.address(0));
  }
  return tensor;
}

std::vector<bool> dims_to_reduce(const Launch& launch) {
  const DeviceTensor& input = launch.tensor(0);
  const Args& args = launch.call.args;
  std::vector<bool> reduce(input.rank() + 1);  // a 0-dim tensor has a dimension 0 to name
  const auto mark = [&](int64_t dim) {
    const int d = from_front(dim, input.rank());
    require(!reduce[d], "a dim appears multiple times");
    reduce[d] = true;
  };
  const auto mark_name = [&](const std::string& name) {
    const auto found = std::ranges::find(input.names, name);
    require(found != input.names.end(), "no dimension has that name");
    mark(found - input.names.begin());
  };
  if (const auto* dim = args.get<Number>("dim")) mark(dim->integer);
  if (const auto* dims = args.get<Shape>("dim")) std::ranges::for_each(*dims, mark);
  if (const auto* name = args.get<std::string>("dim")) mark_name(*name);
  if (const auto* names = args.get<Names>("dim")) std::ranges::for_each(*names, mark_name);
  const bool literal = launch.has(Fault::StdEmptyDims) && args.get<Shape>("dim") != nullptr;
  if (std::ranges::count(reduce, true) == 0 && !literal) reduce.flip();
  return reduce;
}

DeviceTensor rows_last(DeviceTensor tensor, const std::vector<bool>& marked) {
  const Layout old = tensor;
  int next = 0;
  for (const bool last : {false, true}) {
    for (int d = 0; d < old.rank(); ++d) {
      if (marked[d] != last) continue;
      tensor.shape[next] = old.shape[d];
      tensor.strides[next++] = old.strides[d];
    }
  }
  return tensor;
}

}  // namespace opsieve::sim
