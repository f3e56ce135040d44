// The geometry of operators that do the same to each tensor of some lists.
#pragma once

#include "ops/operator.h"

namespace opsieve {

// The first list, whose tensors have any shapes; and one whose tensors have the shapes of those.
Slot leading_list(Slot slot);
Slot matching_list(Slot slot);

// Gives `c` its first list: 1 to several hundred tensors, of which one has the loops' shape.
void draw_leading_list(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c);
// Gives the next slot a list as long as the first.
void append_list(Case& c, const Input& each);

bool lists_match(const Case& c);
// The input of a slot that goes with the k-th tensor of the first list.
size_t input_for(const Case& c, size_t slot, size_t k);

}  // namespace opsieve
