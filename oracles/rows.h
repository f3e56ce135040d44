// A tensor as rows: one for each element of a reduction's result, or each line that a selection
// works along.
#pragma once

#include <vector>

#include "core/staging.h"

namespace opsieve {

class Rows {
 public:
  // `along` marks the dimensions that make up a row.
  Rows(const View& tensor, const std::vector<bool>& along)
      : row_{tensor.dtype, {}, {}, tensor.data} {
    for (size_t d = 0; d < along.size(); ++d) {
      (along[d] ? row_.shape : shape_).push_back(tensor.shape[d]);
      (along[d] ? row_.strides : strides_).push_back(tensor.strides[d]);
    }
  }

  int64_t count() const { return numel(shape_); }
  int64_t length() const { return row_.numel(); }
  DType dtype() const { return row_.dtype; }
  // In elements from the start of the tensor.
  int64_t start(int64_t row) const { return offset_of(row, shape_, strides_); }

  // Calls `visit` with the address of each element of a row, in order.
  template <typename Visit>
  void each(int64_t row, Visit visit) const {
    const int64_t first = start(row);
    Cursor cursor(row_.shape, row_.strides);
    for (int64_t i = 0, n = length(); i < n; ++i, cursor.next()) {
      visit(row_.address(first + cursor.offset()));
    }
  }

 private:
  View row_;  // the first
  Shape shape_;
  Shape strides_;
};

}  // namespace opsieve
