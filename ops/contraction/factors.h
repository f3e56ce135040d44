// The two factors of a matrix product, whatever its operator makes of their shapes.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

// Batches broadcast, and a vector is a row on the left and a column on the right.
class Factors {
 public:
  // The inputs `first` and the next. With `transposed`, the second is given as linear's weight is.
  Factors(const Case& c, size_t first, bool transposed = false);

  Shape result_shape() const;
  // Of an element of the result, from the factors in row-major order.
  Sum sum(const Arithmetic& math, const DenseInput& a, const DenseInput& b, int64_t index) const;
  // Gives the factors their gradients, each times `alpha` if there is one.
  void differentiate(Backward& call, const std::optional<Enclosure>& alpha = {}) const;

  bool fits = false;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;

 private:
  void differentiate_side(Backward& call, size_t side, const std::optional<Enclosure>& alpha) const;
  // Which of a factor's own matrices is used for one of the result's.
  int64_t matrix_of(size_t side, int64_t batch) const {
    return offset_of(batch, batch_, strides_[side]);
  }
  int64_t in_second(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * k * n + (transposed_ ? column * k + row : row * n + column);
  }

  size_t first_;
  bool transposed_;
  std::array<bool, 2> is_vector_{};
  Shape batch_;
  std::array<Shape, 2> strides_;  // along the batch, in matrices
};

// The gradient of an input that is broadcast to the result and added to it, times `factor`.
void differentiate_addend(Backward& call, size_t input, const Enclosure& factor = {1});

}  // namespace opsieve
