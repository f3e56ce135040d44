// A quick pass over a whole tensor.
#pragma once

#include "core/staging.h"

namespace opsieve {

// What a tensor holds, at worst.
enum class Worst : uint8_t { Finite, Infinite, Nan };

struct GreatestElement {
  int64_t index = 0;  // row-major
  Worst worst = Worst::Finite;
};

// The element of the greatest magnitude, where NaN is greater than infinity. For a tensor of
// integers, booleans or 8-bit floats it is the first.
GreatestElement greatest_element(const View& view);

}  // namespace opsieve
