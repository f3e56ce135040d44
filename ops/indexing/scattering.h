// Operators that send the elements of a source to places in a copy of their first input. Saying
// where each goes gives both the reference and the gradient.
#pragma once

#include "ops/answers.h"

namespace opsieve {

// What becomes of the elements that meet at one place.
enum class Combine : uint8_t { Assign, Sum, Product, Mean, Max, Min };

struct Scatter {
  struct Move {
    int64_t to;    // row-major, in the result
    int64_t from;  // and in the source
  };

  size_t source;  // the input, which may be a number
  Combine combine = Combine::Assign;
  bool include_self = true;          // the first input's element is combined too
  bool into_zeros = false;           // the result starts as zeros, and not as the first input
  Number alpha = Number::of_int(1);  // the source's factor
  std::vector<Move> moves;
};

void answer_scatter(Scatter scatter, const Context& context, Answers& answers, int output = 0);
// Gives the operator its reference and its gradient.
Operator scattering(Operator op, const std::function<Scatter(const Context&)>& scatter_of);

// Walks the row-major indices of a tensor that is broadcast to a shape.
inline Cursor broadcast_cursor(const Tensor& tensor, const Shape& shape) {
  return {shape, broadcast_strides(tensor.shape, contiguous_strides(tensor.shape), rank_of(shape))};
}

}  // namespace opsieve
