// The windows of a pooling call: sliding ones, or adaptive ones that divide the input evenly.
#pragma once

#include "ops/geometry/window.h"
#include "ops/gradient/backward.h"

namespace opsieve {

// Gives the windows for the elements of a valid call's result.
class Pools {
 public:
  // They span the last `dims` dimensions, and are adaptive unless the call has a kernel_size.
  Pools(const Case& c, const Shape& result, int dims);
  Pools(const Context& context, int dims) : Pools(context.c, context.shape(), dims) {}

  // The row-major indices of the input's elements in a window, in order.
  const std::vector<int64_t>& places(int64_t index);
  // What a mean divides by, after places().
  int64_t divisor(int64_t index) const;
  // The elements in one channel of the input.
  int64_t image() const { return numel(image_); }
  // About how many elements a window has.
  int64_t size() const;

 private:
  const Case& c_;
  Shape image_;
  Shape counts_;
  std::optional<Windows> sliding_;
  std::vector<int64_t> places_;
  std::vector<int64_t> outer_;
};

Windows pool_windows(const Case& c, int dims);

void answer_means(Pools pools, const Context& context, Answers& answers);
void differentiate_means(Pools pools, Backward& call);

}  // namespace opsieve
