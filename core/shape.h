// Shapes, strides, and walking over them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/small_vector.h"

namespace opsieve {

using Shape = SmallVector<int64_t, 5>;

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }

inline int64_t numel(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t length : shape) product *= length;
  return product;
}
// The same with each 0 taken for a 1, and with no overflow.
double volume(const Shape& shape);
Shape contiguous_strides(const Shape& shape);
// Whether the strides give row-major order with no gaps; those of dimensions of 1 do not matter.
bool is_contiguous(const Shape& shape, const Shape& strides);
// How many elements of storage lie from the first that a view touches to the last.
int64_t span_of(const Shape& shape, const Shape& strides);
// Dimensions from the smallest stride to the largest.
SmallVector<int, 6> dims_by_stride(const Shape& strides);
bool broadcasts_to(const Shape& shape, const Shape& whole);
// The strides that read a view as if it had been broadcast to rank `rank`.
Shape broadcast_strides(const Shape& shape, const Shape& strides, int rank);

Shape coordinates_of(int64_t index, const Shape& shape);
// Where the element with this row-major index lies.
int64_t offset_of(int64_t index, const Shape& shape, const Shape& strides);

// "[2, 3]"
std::string to_text(const Shape& shape);

// Calls `visit` with the row-major index and the coordinates of each element.
template <typename Visit>
void each_place(const Shape& shape, Visit visit) {
  Shape at(shape.size());
  for (int64_t i = 0, count = numel(shape); i < count; ++i) {
    visit(i, at);
    for (int d = rank_of(shape) - 1; d >= 0 && ++at[d] == shape[d]; --d) at[d] = 0;
  }
}

// Visits the offsets of a view's elements in row-major order, and then starts again.
class Cursor {
 public:
  Cursor(const Shape& shape, const Shape& strides);

  int64_t offset() const { return offset_; }

  void next() {
    offset_ += inner_.stride;
    if (++inner_.at == inner_.size) carry();
  }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
    int64_t at = 0;
  };
  void carry();

  Axis inner_;
  SmallVector<Axis, 3> outer_;  // innermost first
  int64_t offset_ = 0;
};

}  // namespace opsieve
