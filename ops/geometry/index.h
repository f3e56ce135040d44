// The geometry of operators that take a tensor of indices.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// For gather and scatter. The index, second, has any length along `dim`, and elsewhere is no longer
// than the input. A third operand is no smaller than the index.
Geometry index_by_element();
// For index_select. The index, second, is a vector.
Geometry index_by_slice(bool slices_agree = true);

// An integer that indices may hold although it is out of range.
Param ignored_index_param(const char* name, const Shape& typical);

// padding_idx: a row of the second input, which is a table. It may count from the end.
Param padding_row_param();
// That row, or -1 if there is none. It is past the last if the argument is out of range.
int64_t padding_row(const Case& c);

// The length of what an index operand points into.
int64_t index_limit(const Case& c, size_t input);
// The value that it may hold beside those below the limit, or None.
const Arg& ignored_index(const Case& c, size_t input);
bool has_index_out_of_range(const Case& c, size_t input);

}  // namespace opsieve
