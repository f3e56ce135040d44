// Edits that aim to turn a comparison in a kernel the other way. One side of it often follows from
// the case in a plain way: it is a length, that length in bytes, or its remainder in a tile. So
// this guesses such a relation from the numbers, and moves what it has found to the other side.
#pragma once

#include "core/case.h"
#include "core/coverage.h"
#include "core/draw.h"

namespace opsieve {

// The case may need a refit afterwards. It stays as it is if nothing in it is related.
void solve(Draw& draw, Case& c, const TracedComparison& comparison, int64_t max_elements);

// As resize(), but a tensor with gaps keeps them.
Case resize_with_gaps(const Case& c, const Shape& loops);

}  // namespace opsieve
