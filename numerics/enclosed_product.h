// The product of two matrices of enclosures. It allows at least what a Sum does, and is many times
// quicker, since it works on midpoints and radii in double.
#pragma once

#include <span>

#include "numerics/arithmetic.h"

namespace opsieve {

// Whether enclosed_product() takes these elements: none is certain to be infinite or NaN.
bool suits_enclosed_product(const Arithmetic& math, std::span<const Enclosure> factor);

// Appends the rows of a·b, where `a` has `rows` rows and `b` has `columns` columns. Both are
// row-major. `truncates` says that a tensor core may do the additions.
void enclosed_product(const Arithmetic& math, std::span<const Enclosure> a,
                      std::span<const Enclosure> b, int64_t rows, int64_t columns, bool truncates,
                      std::vector<Enclosure>& product);

}  // namespace opsieve
