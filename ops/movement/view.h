// A view operator says which elements of its input each result shows. Its reference, its gradient,
// a write through it and the operator that scatters into it all follow from that.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// In terms of the input's row-major order.
struct Viewed {
  Shape shape;
  Window window;
};

struct ViewRule {
  const char* source;  // as in source.h
  // Nothing if the call must raise.
  std::vector<Viewed> (*views)(const Case&);
  enum class Input : uint8_t {
    Any,
    CopiedIfStrided,  // it may give a copy, unless the input is contiguous
    Contiguous,       // its arguments speak of the storage
  } input = Input::Any;
};

// Completes the declaration. One with a single result takes an optional `src`, to write through it.
Operator view_operator(Operator op, const ViewRule& rule);
// NAME_scatter: a copy of the input, with `src` in the view's place.
Operator scatter_into_view(Operator op, const ViewRule& rule);

}  // namespace opsieve
