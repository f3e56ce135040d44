// The cases that are made from a script's call, which must have an operator.
#pragma once

#include "audit/excerpt.h"
#include "audit/observed_call.h"

namespace opsieve {

// Its operands are contiguous and share no memory, neither of which changes a result.
Case excerpt_case(const ObservedCall& call, const Excerpt& excerpt);
// The same without the values of large float tensors, since plans copy their case. stage_lean()
// puts those straight into the memory that references read.
Case lean_case(const ObservedCall& call, const Excerpt& excerpt);
Staged stage_lean(const ObservedCall& call, const Case& lean);

// With the true strides, and one storage for operands whose memory meets. It has no values.
Case with_shared_memory(const ObservedCall& call);
// The same with such values as were sent.
Case whole_case_of(const ObservedCall& call);
// With the true strides, the values of the excerpt, and ones in place of the rest. Nothing if the
// excerpt has more than so many.
std::optional<Case> with_values_of(const ObservedCall& call, const Excerpt& excerpt, int64_t most);

}  // namespace opsieve
