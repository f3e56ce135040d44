// A quick pass over a whole tensor.
#pragma once

#include "core/staging.h"

namespace opsieve {

struct GreatestElement {
  int64_t index = 0;  // row-major
  bool is_finite = true;
};

// The element of the greatest magnitude, where NaN is greater than infinity. For a tensor of
// integers, booleans or 8-bit floats it is the first.
GreatestElement greatest_element(const View& view);

}  // namespace opsieve
