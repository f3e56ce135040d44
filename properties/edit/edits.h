// Edits of a whole case that keep it well formed where they can. An axis is one of its
// loops; arguments that name dimensions, and `out`, follow along.
#pragma once

#include <optional>

#include "ops/geometry/loop_nest.h"
#include "properties/edit/destinations.h"

namespace opsieve {

Case slice_axis(const Case& c, int axis, int64_t start, int64_t length);
// Cuts a stretch out of the middle. It lists the values, so it is for small cases.
Case erase_stretch(const Case& c, int axis, int64_t start, int64_t length);
// Removes a batch axis of length 1.
Case drop_axis(const Case& c, int axis);
// The inputs as vectors, if they are contiguous and each is whole or a single element.
std::optional<Case> flatten(const Case& c);
// The inputs with loops of other lengths, each as much like it was as it can be.
Case resize(const Case& c, Shape lengths);
// Every input as a contiguous tensor, and as a whole one where it was broadcast.
Case expand_inputs(const Case& c);

// Gives random values the structure that real ones have: offsets ascend, a pooled
// index lies in its window, and a target is a class or the ignored one.
Case with_structure(Case c);

// Gives the data of dtype `from` the dtype `to`. A limit stays a limit, and an extreme
// magnitude stays extreme.
Case retype(Case c, DType from, DType to);
// The same for the dtype of each input.
Case retype_inputs(const Case& c, DType to);

}  // namespace opsieve
