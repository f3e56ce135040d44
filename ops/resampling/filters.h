// Reading an image between its pixels. The coordinate is itself rounded, so each weight is
// enclosed, and a coordinate near a pixel has taps on both sides of it.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

enum class Filter : uint8_t { Nearest, Linear, Cubic };

struct FilterTap {
  int64_t place;  // along the axis; in a pixel's taps, the row-major index
  Enclosure weight;
};
using FilterTaps = std::vector<FilterTap>;

// The pixel that stands for a place outside the image, or -1 for a zero.
using Boundary = std::function<int64_t(int64_t place)>;

// For Nearest they are the candidates, which round the coordinate down.
FilterTaps taps_at(const Arithmetic& math, Filter filter, const Enclosure& coordinate,
                   const Boundary& boundary);
// The derivatives of the weights by the coordinate: one set, or one for each side of a kink.
std::vector<FilterTaps> slopes_at(const Arithmetic& math, Filter filter,
                                  const Enclosure& coordinate, const Boundary& boundary);

// Adds an axis of this length to the taps of an image. A place of -1 stays one.
FilterTaps along_next_axis(const Arithmetic& math, const FilterTaps& outer, const FilterTaps& inner,
                           int64_t length);

Enclosure filtered(const Arithmetic& math, const FilterTaps& taps, const DenseInput& image);
void answer_pixel(const Context& context, Filter filter, const FilterTaps& taps,
                  const DenseInput& image, int64_t index, Answers& answers);
// Sends a pixel's gradient back to the first input.
void spread_pixel(Backward& call, Filter filter, const FilterTaps& taps, int64_t index);

}  // namespace opsieve
