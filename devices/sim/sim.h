// `sim`: a model of an accelerator, with its own memory, tiles, vectors and 16-bit storage. It is
// correct unless a planted fault is switched on. It shares no arithmetic, promotion or shape rule
// with the oracles: a shared mistake would pass unseen.
#pragma once

#include <string_view>

#include "devices/device.h"

namespace opsieve::sim {

// `faults` is a list of names with commas between. Throws InputError for an unknown one.
Backend backend(std::string_view faults);

}  // namespace opsieve::sim
