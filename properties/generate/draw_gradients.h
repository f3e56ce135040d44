// What a gradient case has beside its call.
#pragma once

#include "core/draw.h"
#include "ops/operator.h"

namespace opsieve {

// Makes a valid call a gradient case. It stays as it is if no input or result has a gradient.
void draw_gradients(Draw& draw, Case& c, const Hints& hints);
// Other values for its incoming gradients.
void redraw_incoming(Draw& draw, Case& c, const Hints& hints);
// Incoming gradients are strided and expanded far more often than inputs are.
void draw_incoming_layouts(Draw& draw, Case& c);

}  // namespace opsieve
