// Operators each of whose elements is a copy. Saying where each comes from gives both the reference
// and the gradient.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

struct Copy {
  static constexpr size_t kConstant = SIZE_MAX;

  int64_t to;        // row-major, in the result
  int64_t from = 0;  // and in the input
  size_t input = 0;
  Number constant;  // if it comes from no input
  int output = 0;
};

using VisitCopy = std::function<void(const Copy&)>;
// Visits each element of the results once.
using Copies = std::function<void(const Context&, const VisitCopy&)>;

void answer_copies(const Copies& copies, const Context& context, Answers& answers);
// Gives the operator its reference and its gradient. `adding` is for an element that is copied
// twice.
Operator copying(Operator op, const Copies& copies, Adding adding = Adding::InDtype);

}  // namespace opsieve
