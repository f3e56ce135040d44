// The bridge to Python: the `opsieve` package travels inside the program and runs in the user's own
// interpreter, with nothing to install there.
#pragma once

#include "core/embedded.h"
#include "devices/device.h"

namespace opsieve {

// The files of the package, by name.
const EmbeddedFiles& embedded_python();

Backend torch_backend(const std::string& python, const std::string& device);

}  // namespace opsieve
