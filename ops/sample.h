// Which elements of a large result are judged.
#pragma once

#include <vector>

#include "core/shape.h"

namespace opsieve {

// At most `count` row-major indices, ascending, or all if there are no more than that. They are the
// first and the last, the corners of likely tiles, and random ones. Fewer than four need not have
// the ends, or they would have little else.
std::vector<int64_t> sample_places(const Shape& shape, int64_t count, uint64_t seed = 0);

}  // namespace opsieve
