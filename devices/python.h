// The bridge to Python: the `opsieve` package travels inside the program and runs in the user's own
// interpreter, with nothing to install there.
#pragma once

#include "devices/device.h"

namespace opsieve {

Backend torch_backend(const std::string& python, const std::string& device);

}  // namespace opsieve
