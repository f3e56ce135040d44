// A tensor as rows: one for each element of a reduction's result, or each line that a selection
// works along.
#pragma once

#include <vector>

#include "numerics/moments.h"
#include "ops/pytorch_rules.h"

namespace opsieve {

class Rows {
 public:
  // `along` marks the dimensions that make up a row.
  Rows(const InputView& tensor, const std::vector<bool>& along)
      : row_{{tensor.dtype, {}, {}, tensor.data}, tensor.ranges} {
    const Shape dense = contiguous_strides(tensor.shape);
    for (size_t d = 0; d < along.size(); ++d) {
      (along[d] ? dense_row_ : dense_).push_back(dense[d]);
      (along[d] ? row_.shape : shape_).push_back(tensor.shape[d]);
      (along[d] ? row_.strides : strides_).push_back(tensor.strides[d]);
    }
  }

  // Of the first input, along the call's `dim`.
  explicit Rows(const Context& context) : Rows(context.input(0), *dims_of(context.c)) {}

  int64_t count() const { return numel(shape_); }
  // Of the dimensions that are not along the rows.
  const Shape& shape() const { return shape_; }
  int64_t length() const { return row_.numel(); }
  DType dtype() const { return row_.dtype; }

  // Calls `visit` with each Element of a row, in order.
  template <typename Visit>
  void each(int64_t row, Visit visit) const {
    const int64_t first = offset_of(row, shape_, strides_);
    Cursor cursor(row_.shape, row_.strides);
    for (int64_t i = 0, n = length(); i < n; ++i, cursor.next()) {
      visit(row_.at_offset(first + cursor.offset()));
    }
  }

  // The same with its row-major index in the tensor, for a result of the same shape.
  template <typename Visit>
  void each_with_index(int64_t row, Visit visit) const {
    const int64_t first = offset_of(row, shape_, dense_);
    Cursor place(row_.shape, dense_row_);
    each(row, [&](const Element& element) {
      visit(element, first + place.offset());
      place.next();
    });
  }

  // The row-major indices of a row's elements.
  std::vector<int64_t> places(int64_t row) const {
    std::vector<int64_t> all;
    each_with_index(row, [&](const Element&, int64_t index) { all.push_back(index); });
    return all;
  }
  std::vector<Enclosure> read(const Arithmetic& math, int64_t row) const {
    std::vector<Enclosure> all;
    each(row, [&](const Element& x) { all.push_back(math.read_cast(x)); });
    return all;
  }

  Moments moments(const Arithmetic& math, int64_t row) const {
    return {math, dtype(), length(), [&](auto visit) { each(row, visit); }};
  }

 private:
  InputView row_;  // the first
  Shape shape_;
  Shape strides_;
  Shape dense_;  // as if the tensor were contiguous
  Shape dense_row_;
};

}  // namespace opsieve
