#include "core/shape.h"

#include <algorithm>
#include <numeric>

namespace opsieve {

double volume(const Shape& shape) {
  double product = 1;
  for (const int64_t length : shape) product *= static_cast<double>(std::max<int64_t>(length, 1));
  return product;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (int d = rank_of(shape) - 1; d >= 0; --d) {
    strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return strides;
}

bool is_contiguous(const Shape& shape, const Shape& strides) {
  int64_t stride = 1;
  for (int d = rank_of(shape) - 1; d >= 0; --d) {
    if (shape[d] > 1 && strides[d] != stride) return false;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return true;
}

int64_t span_of(const Shape& shape, const Shape& strides) {
  int64_t span = 1;
  for (size_t d = 0; d < shape.size(); ++d) span += (shape[d] - 1) * strides[d];
  return numel(shape) == 0 ? 0 : span;
}

SmallVector<int, 6> dims_by_stride(const Shape& strides) {
  SmallVector<int, 6> dims(strides.size());
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::sort(dims, {}, [&](int d) { return std::pair(strides[d], -d); });
  return dims;
}

bool broadcasts_to(const Shape& shape, const Shape& whole) {
  return shape.size() <= whole.size() &&
         std::equal(shape.rbegin(), shape.rend(), whole.rbegin(),
                    [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; });
}

Shape broadcast_strides(const Shape& shape, const Shape& strides, int rank) {
  Shape result(rank, 0);
  for (int d = 0; d < rank_of(shape); ++d) {
    if (shape[d] != 1) result[rank - rank_of(shape) + d] = strides[d];
  }
  return result;
}

Shape coordinates_of(int64_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  for (int d = rank_of(shape) - 1; d >= 0; --d) {
    coordinates[d] = index % shape[d];
    index /= shape[d];
  }
  return coordinates;
}

int64_t offset_of(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (int d = rank_of(shape) - 1; d >= 0; --d) {
    offset += index % shape[d] * strides[d];
    index /= shape[d];
  }
  return offset;
}

std::string to_text(const Shape& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

Cursor::Cursor(const Shape& shape, const Shape& strides) {
  for (int d = rank_of(shape) - 1; d >= 0; --d) {
    if (shape[d] == 1) continue;
    Axis& last = outer_.empty() ? inner_ : outer_.back();
    if (last.size == 1) {
      last = {shape[d], strides[d]};
    } else if (strides[d] == last.size * last.stride) {
      last.size *= shape[d];
    } else {
      outer_.push_back({shape[d], strides[d]});
    }
  }
}

void Cursor::carry() {
  offset_ -= inner_.size * inner_.stride;
  inner_.at = 0;
  for (Axis& axis : outer_) {
    offset_ += axis.stride;
    if (++axis.at < axis.size) return;
    offset_ -= axis.size * axis.stride;
    axis.at = 0;
  }
}

}  // namespace opsieve
