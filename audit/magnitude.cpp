#include "audit/magnitude.h"

#include <algorithm>
#include <limits>

namespace opsieve {
namespace {

// Without their sign, the bits of floats are in the order of their magnitudes.
template <typename Bits>
int64_t place_of_greatest(const std::byte* data, int64_t count) {
  constexpr int64_t kBlock = 1024;
  const auto magnitude = [=](int64_t i) -> Bits {
    return load_as<Bits>(data + i * sizeof(Bits)) & std::numeric_limits<Bits>::max();
  };
  Bits greatest = 0;
  int64_t place = 0;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t end = std::min(start + kBlock, count);
    // A comparison vectorizes on any processor, which a maximum does not.
    Bits any_greater = 0;
#pragma omp simd reduction(| : any_greater)
    for (int64_t i = start; i < end; ++i) any_greater |= magnitude(i) > greatest;
    for (int64_t i = start; any_greater != 0 && i < end; ++i) {
      if (magnitude(i) > greatest) greatest = magnitude(place = i);
    }
  }
  return place;
}

// Whether its elements fill a stretch of memory, in any order.
bool is_dense(const View& view) {
  int64_t reach = 1;
  for (const int dim : dims_by_stride(view.strides)) {
    if (view.shape[dim] > 1 && view.strides[dim] != reach) return false;
    reach *= view.shape[dim];
  }
  return true;
}

// The row-major index of the element of a dense view that lies at this offset.
int64_t index_at(const View& view, int64_t offset) {
  int64_t index = 0;
  for (int dim = 0; dim < rank_of(view.shape); ++dim) {
    if (view.shape[dim] > 1)
      index = index * view.shape[dim] + offset / view.strides[dim] % view.shape[dim];
  }
  return index;
}

}  // namespace

GreatestElement greatest_element(const View& view) {
  if (is_integral(view.dtype) || is_float8(view.dtype) || view.numel() == 0) return {};
  if (!is_dense(view)) {
    std::vector<std::byte> copy(view.numel() * size_of(view.dtype));
    view.copy_to(copy.data());
    return greatest_element({view.dtype, view.shape, contiguous_strides(view.shape), copy.data()});
  }
  const int64_t size = size_of(real_dtype(view.dtype));
  const int64_t parts = size_of(view.dtype) / size;
  const auto find = size == 2   ? place_of_greatest<int16_t>
                    : size == 4 ? place_of_greatest<int32_t>
                                : place_of_greatest<int64_t>;
  const int64_t index = index_at(view, find(view.data, view.numel() * parts) / parts);
  const Number value = view.at(index);
  if (value.is_finite()) return {index};
  return {index, std::isnan(value.re) || std::isnan(value.im) ? Worst::Nan : Worst::Infinite};
}

}  // namespace opsieve
